#include "ingest/text/unicode.hpp"

#include <fmt/core.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>

#include "core/error.hpp"

namespace lacuna::text {

bool is_utf8(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  // With nowhere to write, the conversion only checks and counts.
  u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<std::int32_t>(text.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

std::string fold_case(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* const folding = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (folding == nullptr) throw Error(fmt::format("ICU cannot load its data: {}", u_errorName(status)));
  std::string folded;
  icu::StringByteSink<std::string> sink(&folded);
  folding->normalizeUTF8(0, text, sink, nullptr, status);
  return folded;
}

std::string as_name(std::string_view bytes, std::size_t most_bytes) {
  bytes = bytes.substr(0, std::min(bytes.find('\0'), most_bytes));
  std::string name;
  for (std::int32_t next = 0; next < std::ssize(bytes);) {
    const std::int32_t first = next;
    UChar32 letter = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside the library's macro
    U8_NEXT(reinterpret_cast<const std::uint8_t*>(bytes.data()), next, std::ssize(bytes), letter);
    name += letter >= 0 && u_isprint(letter) != 0 ? bytes.substr(first, next - first) : "?";
  }
  name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
  return name;
}

std::string quote(std::string_view text) {
  constexpr std::size_t most_bytes = 60;
  auto length = static_cast<std::int32_t>(std::min(text.size(), most_bytes));
  if (text.size() > most_bytes) U8_TRUNCATE_IF_INCOMPLETE(text, 0, length);
  const std::string_view shown = text.substr(0, length);
  const bool readable = is_utf8(shown);
  std::string result = "\"";
  for (const char letter : shown) {
    const bool is_safe = U8_IS_SINGLE(letter) ? letter >= ' ' && letter <= '~' : readable;
    result += is_safe ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<std::uint8_t>(letter));
  }
  return result + (shown.size() < text.size() ? "...\"" : "\"");
}

}  // namespace lacuna::text
