#include "ingest/flows/pair_volume.hpp"

#include <algorithm>

namespace lacuna::flows {
namespace {

constexpr float largest_correctable_loss = 0.11;
constexpr float least_loss = 1e-4;
constexpr float learning_rate = 0.125;
constexpr double negligible_share = 1e-3;

// Traffic has moved to other exporters when they make up most of a silent one's part for a few bins in a row.
// Long after the silence began, a rise in their own traffic would look the same.
constexpr double made_up_share = 0.75;
constexpr std::uint8_t bins_to_confirm_move = 3;
constexpr std::uint8_t bins_to_notice_move = 30;

// One lost datagram can hold all of a pair's records. So under loss, however small, a pair that falls well
// short is believed only when it goes on doing so. Sampling noise is the model's to judge.
constexpr double short_share = 0.75;
constexpr std::uint8_t short_bins_doubted = 2;
constexpr double least_samples_to_fall_short = 30;

struct Sums {
  Volume volume;
  double weight = 0;  // of all feeds: what each usually carries, or did if that is more
  double unseen = 0;
  double silent = 0;
  double rescaled = 0;
  float small_loss = 0;
};

Sums add_up(const std::vector<Contribution>& contributions) {
  Sums sums;
  for (const auto& [pair_feed, quality, volume] : contributions) {
    const auto weight = std::max<double>({pair_feed.bytes, volume.bytes, 1});
    sums.volume += volume.part(quality.correction);
    sums.weight += weight;
    sums.unseen += weight * quality.unseen;
    sums.silent += quality.silent ? weight : 0;
    sums.rescaled += quality.rescaled ? weight : 0;
    sums.small_loss = std::max(sums.small_loss, quality.small_loss);
  }
  return sums;
}

void count_up(std::uint8_t& run, bool goes_on) {
  run = goes_on ? std::min(run + 1, UINT8_MAX) : 0;
}

bool has_moved(KnownPair& pair, const Sums& sums) {
  const bool can_tell = pair.incomplete_bins <= bins_to_notice_move ||
                        sums.silent >= (1 - significant_share) * pair.usual_bytes;
  count_up(pair.made_up_bins, can_tell && sums.silent > 0 && sums.volume.bytes > 0 &&
                                  sums.volume.bytes >= pair.usual_bytes - (1 - made_up_share) * sums.silent);
  return pair.made_up_bins >= bins_to_confirm_move;
}

bool may_be_lost(KnownPair& pair, const Sums& sums) {
  count_up(pair.short_bins, sums.volume.bytes < short_share * pair.usual_bytes &&
                                pair.usual_bytes >= least_samples_to_fall_short * pair.byte_quantum);
  return sums.small_loss >= least_loss && pair.short_bins > 0 && pair.short_bins <= short_bins_doubted;
}

void smooth_towards(float& usual, double value) {
  usual += learning_rate * (static_cast<float>(value) - usual);
}

void learn(KnownPair& pair, std::vector<Contribution>& contributions, const Sums& sums, bool is_whole) {
  const bool is_new = pair.feed_count == 0;
  double usual = 0;
  for (auto& [pair_feed, quality, volume] : contributions) {
    const double bytes = volume.bytes * quality.correction;
    if (is_new || (quality.rescaled && quality.unseen == 0)) pair_feed.bytes = static_cast<float>(bytes);
    if (quality.unseen == 0 || bytes > pair_feed.bytes) smooth_towards(pair_feed.bytes, bytes);
    usual += pair_feed.bytes;
  }
  if (is_whole || is_new) pair.usual_bytes = static_cast<float>(usual);
  std::erase_if(contributions, [&](const Contribution& part) {
    return part.volume.bytes == 0 &&
           part.pair_feed.bytes < negligible_share * std::min<double>(usual, pair.usual_bytes);
  });
  const float byte_quantum = quantum_of(sums.volume.byte_squares, sums.volume.bytes);
  const float packet_quantum = quantum_of(sums.volume.packet_squares, sums.volume.packets);
  if (is_new || sums.rescaled > 0) {
    pair.byte_quantum = byte_quantum;
    pair.packet_quantum = packet_quantum;
  }
  smooth_towards(pair.byte_quantum, byte_quantum);
  smooth_towards(pair.packet_quantum, packet_quantum);
}

}  // namespace

FeedQuality quality_of(const FeedBin& feed, bool scale_is_known) {
  if (feed.heard == 0) return {};
  if (!scale_is_known) return {.silent = false};
  const float unseen = 1 - feed.heard * feed.arrived;
  if (feed.heard < 1 - significant_share || feed.arrived < 1 - largest_correctable_loss)
    return {false, unseen};
  return {.silent = false, .unseen = 0, .small_loss = unseen, .correction = 1 / feed.arrived};
}

float quantum_of(float squares, double total) {
  constexpr double largest = 1e30;  // the squares of absurd counts overflow
  return total > 0 ? static_cast<float>(std::min(squares / total, largest)) : 0;
}

PairVolume measure_pair(KnownPair& pair, std::vector<Contribution>& contributions, BinIndex bin) {
  Sums sums = add_up(contributions);
  count_up(pair.incomplete_bins, sums.unseen > significant_share * sums.weight);
  if (has_moved(pair, sums)) {
    std::erase_if(contributions, [](const Contribution& part) { return part.quality.silent; });
    sums = add_up(contributions);
  }
  const bool is_whole = sums.unseen <= significant_share * sums.weight;
  const bool doubted = may_be_lost(pair, sums);
  // An idle bin says nothing about who carries the pair.
  if (sums.volume.bytes > 0 || sums.volume.packets > 0) {
    learn(pair, contributions, sums, is_whole);
    pair.last_active = bin;
  }
  pair.feed_count = contributions.size();

  // A correction for loss may be off by as much as itself, which the quantum passes on as noise.
  const double doubt = sums.small_loss * sums.small_loss;
  const Volume& volume = sums.volume;
  const bool is_lower_bound = !is_whole || doubted || bin < pair.late_until;
  return {volume, is_lower_bound,
          std::max<double>(
              {pair.byte_quantum, quantum_of(volume.byte_squares, volume.bytes), doubt * volume.bytes}),
          std::max<double>({pair.packet_quantum, quantum_of(volume.packet_squares, volume.packets),
                            doubt * volume.packets}),
          sums.rescaled > significant_share * sums.weight};
}

}  // namespace lacuna::flows
