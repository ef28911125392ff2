#pragma once

#include <mutex>

namespace lacuna::pipeline {

// A thread that unlocks a plain mutex and locks it again at once keeps others waiting for as long as it goes
// on. Here whoever is next holds a turnstile, so that thread has to queue behind it.
class FairMutex {
 public:
  void lock() {
    const std::scoped_lock next(turnstile_);
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex turnstile_;
  std::mutex mutex_;
};

}  // namespace lacuna::pipeline
