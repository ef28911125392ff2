// The container of a checkpoint or a tracking record: named sections, each with a version of its own.
//
//     "LACMODEL"  version (32 bits)  CRC-32 of the rest  sections…
//     section:    name  version (32 bits)  length (64 bits)  fields…
//
// Numbers are little-endian, and a 64-bit count comes before each list or text. A section's fields are those
// that the serialize() functions list; a change to such a list needs a new version of that section. In the
// container's first version, all fields came in one run, without sections.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "pipeline/state/bounded_input.hpp"

namespace lacuna::pipeline {

struct Section {
  std::string name;
  std::uint32_t version = 1;
};

class SectionWriter {
 public:
  SectionWriter();

  template <typename... Fields>
  void write(const Section& section, const Fields&... fields) {
    const std::streampos start = begin(section);
    cereal::BinaryOutputArchive{stream_}(fields...);
    end(start);
  }

  std::string finish() &&;

 private:
  std::streampos begin(const Section& section);
  void end(std::streampos start);

  std::ostringstream stream_;
};

// Throws Error for what is damaged, absent, or of another version. The bytes must outlive it.
class SectionReader {
 public:
  explicit SectionReader(std::string_view saved);

  bool has_sections() const { return !unsectioned_; }
  bool has(const Section& section) const { return sections_.contains(section.name); }

  // A container of the first version gives its next fields, whichever section is named.
  template <typename... Fields>
  void read(const Section& section, Fields&... fields) {
    try {
      if (unsectioned_) {
        (*unsectioned_)(fields...);
      } else {
        BoundedInput{bytes_of(section)}(fields...);
      }
    } catch (const cereal::Exception&) {
      throw Error("it is damaged");
    }
  }

 private:
  std::string_view bytes_of(const Section& section) const;

  std::map<std::string, std::pair<std::uint32_t, std::string_view>> sections_;
  std::optional<BoundedInput> unsectioned_;
};

}  // namespace lacuna::pipeline
