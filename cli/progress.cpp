#include "cli/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace lacuna::cli {
namespace {

using namespace std::chrono_literals;

// Work that ends sooner than this shows no bar.
constexpr auto first_draw_delay = 300ms;
constexpr auto draw_interval = 100ms;
// Until this share is done, an estimate of the time left would be too rough to show.
constexpr double least_share_for_estimate = 0.02;

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)),
      on_terminal_(isatty(STDERR_FILENO) == 1),
      next_draw_(began_ + first_draw_delay) {}

Progress::~Progress() {
  erase();
}

void Progress::update(double done) {
  if (!on_terminal_) return;
  const auto now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + draw_interval;

  constexpr int width = 30;
  done = std::clamp(done, 0.0, 1.0);
  const std::string bar(static_cast<std::size_t>(done * width), '#');
  const double seconds = std::chrono::duration<double>(now - began_).count();
  const std::string left =
      done > least_share_for_estimate ? fmt::format("  {:.0f} s left", seconds / done - seconds) : "";
  // The cursor goes back to the start of the line, so that a log line overwrites the bar.
  std::fputs(fmt::format("{} [{:.<{}}] {:3.0f}%{}\x1b[K\r", label_, bar, width, done * 100, left).c_str(),
             stderr);
  drawn_ = true;
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\x1b[K", stderr);
}

}  // namespace lacuna::cli
