#include "pipeline/state/checkpoint_writer.hpp"

#include <utility>

namespace lacuna::pipeline {
namespace {

// Routine checkpoints take no more than one part in this many of the time.
constexpr int checkpoint_time_share = 200;

constexpr const char* choice_record = "checkpoint";
constexpr const char* one_record = "checkpoint/a";
constexpr const char* other_record = "checkpoint/b";

void write_checkpoint(Store& store, std::string_view checkpoint, std::optional<BinIndex> oldest_needed) {
  // The choice that the last checkpoint made may still be waiting for the disk.
  if (store.health().failing && !store.commit({})) return;
  bool has_one = false;
  store.recovering([&] { has_one = store.record(choice_record) == one_record; });
  const char* next = has_one ? other_record : one_record;
  const char* last = has_one ? one_record : other_record;
  store.commit_in_pieces(next, checkpoint,
                         {.records = {{choice_record, next}, {last, ""}, {first_checkpoint_record, ""}},
                          .oldest_needed = oldest_needed});
}

}  // namespace

std::optional<std::string> read_checkpoint(Store& store) {
  const std::optional<std::string> chosen = store.record(choice_record);
  return chosen ? store.record(*chosen) : std::nullopt;
}

bool CheckpointWriter::is_busy() const {
  return writing_.valid() && writing_.wait_for(Clock::duration::zero()) != std::future_status::ready;
}

bool CheckpointWriter::is_rested() {
  if (is_busy()) return false;
  wait();
  return Clock::now() >= rested_;
}

void CheckpointWriter::begin(std::function<std::string()> encode, std::optional<BinIndex> oldest_needed) {
  wait();
  writing_ =
      std::async(std::launch::async, [&store = store_, encode = std::move(encode), oldest_needed]() mutable {
        const Clock::time_point began = Clock::now();
        const std::string checkpoint = std::exchange(encode, {})();  // which frees its copy of the model
        write_checkpoint(store, checkpoint, oldest_needed);
        return began + (Clock::now() - began) * checkpoint_time_share;
      });
}

void CheckpointWriter::wait() {
  if (writing_.valid()) rested_ = writing_.get();
}

}  // namespace lacuna::pipeline
