#include "daemon/cluster/command_outbox.hpp"

#include <spdlog/spdlog.h>

#include <random>

#include "pipeline/format/json_object.hpp"
#include "pipeline/format/json_writer.hpp"

namespace lacuna::daemon {
namespace {

constexpr const char* outbox_record = "cluster/commands";
constexpr std::string_view command_mark = "LCNC";

}  // namespace

CommandOutbox::CommandOutbox(pipeline::Store& store) : store_(store) {
  std::optional<std::string> record;
  store.recovering([&] { record = store.record(outbox_record); });
  if (!record) {
    std::random_device random;
    sender_ = fmt::format("{:08x}{:08x}", random(), random());
    return;
  }
  const pipeline::JsonObject json(*record);
  sender_ = json.text("sender");
  for (std::string& message : json.texts("messages")) messages_.push_back(std::move(message));
}

void CommandOutbox::add(std::string_view command) {
  const std::scoped_lock lock(mutex_);
  if (messages_.size() == most_commands) {
    spdlog::error("{} commands wait for the stream, so the oldest will not reach the other analysers",
                  most_commands);
    messages_.pop_front();
  }
  messages_.push_back(fmt::format("{}{} {}", command_mark, sender_, command));
  save();
}

std::optional<std::string> CommandOutbox::oldest() const {
  const std::scoped_lock lock(mutex_);
  return messages_.empty() ? std::nullopt : std::optional(messages_.front());
}

void CommandOutbox::remove_oldest() {
  const std::scoped_lock lock(mutex_);
  messages_.pop_front();
  save();
}

std::size_t CommandOutbox::size() const {
  const std::scoped_lock lock(mutex_);
  return messages_.size();
}

bool CommandOutbox::is_command(std::string_view message) {
  return message.starts_with(command_mark);
}

std::optional<std::string_view> CommandOutbox::of_another(std::string_view message) const {
  if (message.substr(command_mark.size()).starts_with(sender_)) return std::nullopt;
  return message.substr(message.find(' ') + 1);
}

void CommandOutbox::save() {
  pipeline::JsonWriter json;
  json.begin_object().member("sender", sender_).list("messages", messages_, [&](const std::string& message) {
    json.value(message);
  });
  store_.commit({.records = {{outbox_record, json.end_object().take()}}});
}

}  // namespace lacuna::daemon
