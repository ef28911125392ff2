// Numbers as people write them: 1234.5, 1234,5, 1,234.5, 1.234,5, 1 234,5 and 1.2345e3.
// std::from_chars reads the number, once the code here has removed its separators. A locale's parser would
// need the locale, which files do not state, and this runs for every value of a trace.
#pragma once

#include <optional>
#include <string_view>

namespace lacuna::text {

enum class DecimalMark : char { point = '.', comma = ',' };

// Returns nothing if the text is no finite number with this decimal mark.
std::optional<double> read_number(DecimalMark mark, std::string_view text);

// One parser reads one file, and holds it to one decimal mark.
class NumberParser {
 public:
  // `mark` is the file's decimal mark, if that is known. Until it is, 1.234 or 1,234 is read only if its
  // mark is `usual`, the decimal mark of files of this kind.
  NumberParser(std::optional<DecimalMark> mark, DecimalMark usual) : mark_(mark), usual_(usual) {}

  // Notes the mark if this text, which may be anything, leaves no doubt about it.
  void learn(std::string_view text);

  // Returns nothing if the text is no finite number. Throws Error where the mark is in doubt.
  std::optional<double> parse(std::string_view text);

  // Quickly reads a number that has no thousands separator and settles nothing. Returns NaN for any other
  // text.
  double parse_plain(std::string_view text) const;

  std::optional<DecimalMark> mark() const { return mark_; }

 private:
  std::optional<DecimalMark> mark_;
  DecimalMark usual_;
};

}  // namespace lacuna::text
