#pragma once

#include <atomic>
#include <cstddef>

namespace lacuna::wire {

// A limit on something that all feeds draw on.
struct Quota {
  std::size_t most = 0;
  std::size_t most_each = 0;
  std::atomic<std::size_t> used = 0;
};

// One holder's part of a quota, which goes back with the holder.
class QuotaShare {
 public:
  explicit QuotaShare(Quota& quota) : quota_(quota) {}
  ~QuotaShare() { quota_.used -= held_; }
  QuotaShare(const QuotaShare&) = delete;
  QuotaShare& operator=(const QuotaShare&) = delete;

  bool take(std::size_t amount) {
    if (held_ + amount > quota_.most_each) return false;
    if (quota_.used.fetch_add(amount) + amount > quota_.most) {
      quota_.used -= amount;
      return false;
    }
    held_ += amount;
    return true;
  }
  void give_back(std::size_t amount) {
    quota_.used -= amount;
    held_ -= amount;
  }

 private:
  Quota& quota_;
  std::size_t held_ = 0;
};

}  // namespace lacuna::wire
