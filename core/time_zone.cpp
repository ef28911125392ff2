#include "core/time_zone.hpp"

#include <cctz/time_zone.h>

#include <map>
#include <mutex>

namespace lacuna {

// As in cctz, a zone is loaded once and lasts as long as the program.
TimeZone::TimeZone(const cctz::time_zone& rules) {
  static std::mutex mutex;
  static std::map<std::string, cctz::time_zone> zones;
  const std::scoped_lock lock(mutex);
  rules_ = &zones.try_emplace(rules.name(), rules).first->second;
}

std::optional<TimeZone> TimeZone::named(const std::string& name) {
  // cctz would also open any file that is named by its path.
  const bool is_path = name.starts_with('/') || name.find_first_of(".:") != std::string::npos;
  cctz::time_zone rules;
  if (name.empty() || is_path || !cctz::load_time_zone(name, &rules)) return std::nullopt;
  return TimeZone(rules);
}

const cctz::time_zone& TimeZone::rules() const {
  static const cctz::time_zone utc = cctz::utc_time_zone();
  return rules_ != nullptr ? *rules_ : utc;
}

std::string TimeZone::name() const {
  return rules().name();
}

std::chrono::seconds TimeZone::offset_at(Instant time) const {
  return std::chrono::seconds(rules_ != nullptr ? rules_->lookup(time).offset : 0);
}

std::optional<TimeZone> TimeZone::repeating(Instant time) const {
  if (rules_ == nullptr) return std::nullopt;
  const cctz::time_zone::civil_lookup passes = rules_->lookup(rules_->lookup(time).cs);
  if (passes.kind != cctz::time_zone::civil_lookup::REPEATED || time >= passes.trans) return std::nullopt;
  return TimeZone(cctz::fixed_time_zone(offset_at(passes.post)));
}

}  // namespace lacuna
