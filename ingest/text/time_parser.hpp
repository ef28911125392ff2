// Times as people write them: all that parse_time reads, and 2004/05/01 00:05, 2004-05-01-00-05,
// 200405010005, 1.5.2004 0:05, 1 May 2004 00:05 and 5/1/2004 12:05 AM.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/time.hpp"

namespace lacuna::text {

enum class DateOrder { day_first, month_first };

// One parser reads one file, and holds it to one order of day and month.
class TimeParser {
 public:
  explicit TimeParser(std::optional<DateOrder> order = std::nullopt) : order_(order) {}

  // Notes the order if this text, which may be anything, leaves no doubt about it.
  void learn(std::string_view text);

  // Throws Error, with the cause, for what is no time and for what is ambiguous.
  Timestamp parse(std::string_view text);

  std::optional<DateOrder> order() const { return order_; }

 private:
  Timestamp look_up(std::string_view text);
  Timestamp read(std::string_view text);

  std::optional<DateOrder> order_;
  // A date costs about as much to read as the rest of its row, and most rows repeat an earlier row's time.
  std::string last_text_;
  Timestamp last_time_;
  std::unordered_map<std::string, Timestamp> known_;
  std::string key_;  // It is a member so that a look-up allocates nothing.
};

// Whether the text is a time, in either order of day and month.
bool looks_like_time(std::string_view text);

// The time in a name such as TM-2004-03-01-0005.xml.
std::optional<Timestamp> time_in_file_name(std::string_view path);

}  // namespace lacuna::text
