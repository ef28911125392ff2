#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lacuna {

// A failure that the user can act on. Its text is shown as it stands, so it names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Bad input, as "source:line: cause". Lines count from 1.
class InputError : public Error {
 public:
  InputError(std::string_view source, std::string_view cause)
      : Error(std::string(source).append(": ").append(cause)) {}
  InputError(std::string_view source, std::size_t line, std::string_view cause)
      : InputError(std::string(source).append(":").append(std::to_string(line)), cause) {}
};

}  // namespace lacuna
