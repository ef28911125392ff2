#include "pipeline/state/sections.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <cereal/types/string.hpp>

namespace lacuna::pipeline {
namespace {

constexpr std::string_view container_signature = "LACMODEL";
constexpr std::uint32_t container_version = 2;
constexpr std::size_t container_head_bytes = container_signature.size() + 2 * sizeof(std::uint32_t);

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

SectionWriter::SectionWriter() {
  stream_ << std::string(container_head_bytes, '\0');
}

std::streampos SectionWriter::begin(const Section& section) {
  cereal::BinaryOutputArchive{stream_}(section.name, section.version, std::uint64_t{0});
  return stream_.tellp();
}

void SectionWriter::end(std::streampos start) {
  const std::uint64_t length = stream_.tellp() - start;
  stream_.seekp(start - std::streamoff{sizeof length});
  cereal::BinaryOutputArchive{stream_}(length);
  stream_.seekp(0, std::ios::end);
}

std::string SectionWriter::finish() && {
  const std::uint32_t checksum = checksum_of(stream_.view().substr(container_head_bytes));
  stream_.seekp(0) << container_signature;
  cereal::BinaryOutputArchive{stream_}(container_version, checksum);
  return std::move(stream_).str();
}

SectionReader::SectionReader(std::string_view saved) {
  if (saved.size() < container_head_bytes || !saved.starts_with(container_signature))
    throw Error("it is damaged");
  BoundedInput input(saved.substr(container_signature.size()));
  std::uint32_t version = 0;
  std::uint32_t checksum = 0;
  input(version, checksum);
  if (version != 1 && version != container_version) {
    throw Error(
        fmt::format("it has version {}, and this release reads up to {}", version, container_version));
  }
  const std::string_view body = saved.substr(container_head_bytes);
  if (checksum != checksum_of(body)) throw Error("it is damaged");
  if (version == 1) {
    unsectioned_.emplace(body);
    return;
  }
  try {
    while (input.bytes_left() > 0) {
      Section section;
      std::uint64_t length = 0;
      input(section.name, section.version, length);
      sections_[section.name] = {section.version, input.take(length)};
    }
  } catch (const cereal::Exception&) {
    throw Error("it is damaged");
  }
}

std::string_view SectionReader::bytes_of(const Section& section) const {
  const auto found = sections_.find(section.name);
  if (found == sections_.end()) throw Error(fmt::format("it has no section '{}'", section.name));
  const auto [version, bytes] = found->second;
  if (version != section.version) {
    throw Error(fmt::format("its section '{}' has version {}, and this release reads {}", section.name,
                            version, section.version));
  }
  return bytes;
}

}  // namespace lacuna::pipeline
