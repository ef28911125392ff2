#pragma once

#include <chrono>
#include <string>

namespace lacuna::cli {

// A bar on standard error. It shows only on a terminal and only for work that lasts, and erases itself.
class Progress {
 public:
  explicit Progress(std::string label);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Cheap enough to call often. `done` runs from 0 to 1.
  void update(double done);

  // Makes room for other text; the next update draws the bar again.
  void erase();

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  bool on_terminal_;
  bool drawn_ = false;
  Clock::time_point began_ = Clock::now();
  Clock::time_point next_draw_;
};

}  // namespace lacuna::cli
