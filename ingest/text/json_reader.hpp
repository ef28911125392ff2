// JSON objects, one a line, spread over lines, or in one array, each as a row of keys and fields.
// Between them there may be // comments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "ingest/text/file.hpp"

namespace lacuna::text {

// Whether the text begins with an object, or with an array of them.
bool looks_like_json(std::string_view head);

enum class Nesting : std::uint8_t {
  skipped,    // a nested value is "{...}" or "[...]"
  flattened,  // each value within has a key such as "outer.inner", which the elements of an array share
};

class JsonReader {
 public:
  // The objects may stand in an array that is the only member of an object, under the key `wrapper`.
  explicit JsonReader(File& input, Nesting nesting = Nesting::skipped, std::string_view wrapper = {});
  ~JsonReader();

  // Moves to the next object. Throws InputError.
  bool next();

  // Both are valid until next() is called. A number keeps its spelling, and so all of its digits. null is
  // empty.
  std::span<const std::string_view> keys() const;
  std::span<const std::string_view> fields() const;
  // The line on which the object begins.
  std::size_t line() const;

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lacuna::text
