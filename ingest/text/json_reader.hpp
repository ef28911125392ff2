// JSON objects, one a line, spread over lines, or in one array, each as a row of keys and fields.
// Between them there may be // comments.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "ingest/text/file.hpp"

namespace lacuna::text {

// Whether the text begins with an object, or with an array of them.
bool looks_like_json(std::string_view head);

class JsonReader {
 public:
  explicit JsonReader(File& input);
  ~JsonReader();

  // Moves to the next object. Throws InputError.
  bool next();

  // Both are valid until next() is called. A number keeps its spelling, and so all of its digits. null
  // is empty, and a nested value is "{...}" or "[...]".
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
