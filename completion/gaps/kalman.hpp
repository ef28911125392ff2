// A Kalman filter for a pair's departure from its centre: a quick and a slow autoregressive process, plus
// noise. Such a process looks the same backward in time, so the filter runs either way, and a filter from
// each side of a bin gives what a smoother would.
#pragma once

#include "core/lanes.hpp"

namespace lacuna::completion {

// The quick process has a variance of 1.
struct Dynamics {
  Lanes quick_decay{};
  Lanes slow_decay{};
  Lanes slow_deviation{};
  Lanes noise_variance{};
};

struct Gain {
  Lanes variance{};  // of the forecast's error
  Lanes quick{};     // how far each state follows that error; 0 where nothing was seen
  Lanes slow{};
};

// The two processes of one series, as forecast for the next bin.
struct States {
  Lanes forecast() const { return quick + slow; }

  // Takes that bin's value, and returns the forecast's error.
  Lanes pass(Lanes value, const Gain& gain, const Dynamics& dynamics) {
    const Lanes error = value - forecast();
    quick = dynamics.quick_decay * (quick + gain.quick * error) + lanes::least_value;
    slow = dynamics.slow_decay * (slow + gain.slow * error) + lanes::least_value;
    return error;
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(quick, slow);
  }

  Lanes quick{};
  Lanes slow{};
};

// How much of the two processes' covariance the bins so far explain, with both scaled to a variance of 1. It
// depends only on which bins were seen, so series of the same pair share it.
struct Explained {
  // Each process's covariance with the next forecast's error.
  States leads(Lanes slow_deviation) const {
    return {1 - qq - slow_deviation * qs, slow_deviation * (1 - ss) - qs};
  }

  // Takes a bin, and moves on to the next.
  Gain pass(Lanes seen, const Dynamics& dynamics) {
    const auto [a, b, slow_deviation, noise] = dynamics;
    const auto [quick_lead, slow_lead] = leads(slow_deviation);
    const Lanes variance = quick_lead + slow_deviation * slow_lead + noise;
    const Lanes precision = seen / variance;
    const Lanes quick = quick_lead * precision;
    const Lanes slow = slow_lead * precision;
    qq = a * a * (qq + quick * quick_lead) + lanes::least_value;
    qs = a * b * (qs + quick * slow_lead) + lanes::least_value;
    ss = b * b * (ss + slow * slow_lead) + lanes::least_value;
    return {variance, quick, slow_deviation * slow};
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(qq, qs, ss);
  }

  Lanes qq{};
  Lanes qs{};
  Lanes ss{};
};

// Joins the filters that have reached a bin from its two sides. With B and A what they explain, and h the two
// processes' deviations, the weights of the earlier one's states are (I − A·B)⁻¹ (I − A) h.
class Bridge {
 public:
  Bridge(const Explained& before, const Explained& after, const Dynamics& dynamics)
      : before_(weights(before, after, dynamics.slow_deviation)),
        after_(weights(after, before, dynamics.slow_deviation)) {
    const States lead = before.leads(dynamics.slow_deviation);
    variance_ =
        lanes::max(before_.quick * lead.quick + before_.slow * lead.slow, 0) + dynamics.noise_variance;
    before_.slow /= dynamics.slow_deviation;
    after_.slow /= dynamics.slow_deviation;
  }

  Lanes mean(const States& before, const States& after) const {
    return (before_.quick * before.quick + before_.slow * before.slow) +
           (after_.quick * after.quick + after_.slow * after.slow);
  }

  Lanes variance() const { return variance_; }  // of a measurement

 private:
  static States weights(const Explained& own, const Explained& other, Lanes slow_deviation) {
    const Lanes qq = 1 - other.qq * own.qq - other.qs * own.qs;
    const Lanes qs = other.qq * own.qs + other.qs * own.ss;
    const Lanes sq = other.qs * own.qq + other.ss * own.qs;
    const Lanes ss = 1 - other.qs * own.qs - other.ss * own.ss;
    const Lanes inverse = 1 / (qq * ss - qs * sq);
    const States lead = other.leads(slow_deviation);
    return {(ss * lead.quick + qs * lead.slow) * inverse, (sq * lead.quick + qq * lead.slow) * inverse};
  }

  States before_;
  States after_;
  Lanes variance_{};
};

}  // namespace lacuna::completion
