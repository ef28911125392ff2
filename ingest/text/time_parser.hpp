// Times as people write them: all that parse_time reads, and 2004/05/01 00:05, 2004-05-01-00-05,
// 200405010005, 1.5.2004 0:05, 1 May 2004 00:05 and 5/1/2004 12:05 AM.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/time.hpp"

namespace lacuna::text {

enum class DateOrder { day_first, month_first };

// One parser reads one file, and holds it to one order of day and month. Times that name no zone are in
// `zone`.
class TimeParser {
 public:
  explicit TimeParser(std::optional<DateOrder> order = std::nullopt, TimeZone zone = {})
      : order_(order), zone_(zone) {}

  // Notes the order if this text, which may be anything, leaves no doubt about it.
  void learn(std::string_view text);

  // Throws Error, with the cause, for what is no time and for what is ambiguous.
  //
  // When the clocks go back, an hour's times come twice, and the order of the rows tells which is meant.
  // `series` is any number that tells the rows of one time apart; it is called only in that hour.
  Timestamp parse(std::string_view text, const std::function<std::size_t()>& series = {});

  // Whether the two have settled the same things, so that either could read on.
  bool reads_like(const TimeParser& other) const {
    return order_ == other.order_ && repeated_times_ == other.repeated_times_;
  }

 private:
  // What a text may mean. The two differ only in a repeated hour.
  struct Meanings {
    Timestamp first;
    Timestamp second;
  };

  Meanings look_up(std::string_view text);
  Meanings read(std::string_view text);
  Timestamp choose(Meanings time, const std::function<std::size_t()>& series);

  std::optional<DateOrder> order_;
  TimeZone zone_;
  Timestamp last_time_;
  Duration last_step_{0};
  std::size_t repeated_times_ = 0;
  std::set<std::size_t> series_at_last_time_;
  // A date costs about as much to read as the rest of its row, and most rows repeat an earlier row's time.
  std::string last_text_;
  Meanings last_meanings_;
  std::unordered_map<std::string, Meanings> known_;
  std::string key_;  // It is a member so that a look-up allocates nothing.
};

// Whether the text is a time, in either order of day and month.
bool looks_like_time(std::string_view text);

// The time in a name such as TM-2004-03-01-0005.xml.
std::optional<Timestamp> time_in_file_name(std::string_view path, const TimeZone& zone = {});

}  // namespace lacuna::text
