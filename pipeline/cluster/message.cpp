#include "pipeline/cluster/message.hpp"

#include <algorithm>
#include <bit>

#include "core/error.hpp"

namespace lacuna::pipeline {
namespace {

constexpr std::uint32_t magic = 0x424e434c;  // "LCNB"

struct Head {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t name_length;
  std::uint64_t mapping;
  std::int64_t width_ms;
  std::int64_t lateness_ms;
  std::int64_t bin;
  std::uint32_t offset;
  std::uint32_t total;
};
static_assert(sizeof(Head) == 48 && std::endian::native == std::endian::little);

// Bounds that keep all arithmetic on times from overflowing.
bool has_sound_times(const Head& head) {
  constexpr std::int64_t day_ms = 86'400'000;
  constexpr std::int64_t end_of_time_ms = 10'000 * 366 * day_ms;
  return head.width_ms > 0 && head.width_ms <= day_ms && head.lateness_ms >= 0 &&
         head.lateness_ms <= day_ms && head.bin >= 0 && head.bin < end_of_time_ms / head.width_ms;
}

}  // namespace

bool is_cluster_name(std::string_view name) {
  constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  return !name.empty() && name.size() <= 64 && name.find_first_not_of(letters) == std::string_view::npos;
}

std::string encode(const EdgeMessage& message) {
  const Head head{.magic = magic,
                  .version = message_version,
                  .name_length = static_cast<std::uint16_t>(message.edge.size()),
                  .mapping = message.mapping,
                  .width_ms = message.width.count(),
                  .lateness_ms = message.lateness.count(),
                  .bin = static_cast<std::int64_t>(message.bin),
                  .offset = message.offset,
                  .total = message.total};
  return std::string(reinterpret_cast<const char*>(&head), sizeof(head))
      .append(message.edge)
      .append(message.bytes);
}

EdgeMessage decode_message(std::string_view encoded) {
  Head head{};
  std::copy_n(encoded.begin(), std::min(sizeof(head), encoded.size()), reinterpret_cast<char*>(&head));
  if (head.magic != magic) throw Error("it is not Lacuna's");
  if (head.version != message_version) {
    throw Error("it has format " + std::to_string(head.version) + ", and this release reads format " +
                std::to_string(message_version) + "; upgrade the analysers before the edges");
  }
  if (encoded.size() <= sizeof(head) + head.name_length) throw Error("it is cut short");
  EdgeMessage message{.edge = std::string(encoded.substr(sizeof(head), head.name_length)),
                      .mapping = head.mapping,
                      .width = Duration(head.width_ms),
                      .lateness = Duration(head.lateness_ms),
                      .bin = BinIndex{head.bin},
                      .offset = head.offset,
                      .total = head.total,
                      .bytes = encoded.substr(sizeof(head) + head.name_length)};
  if (!is_cluster_name(message.edge) || !has_sound_times(head) || head.total > most_packed_bin_bytes ||
      head.offset + message.bytes.size() > head.total) {
    throw Error("its head makes no sense");
  }
  return message;
}

std::vector<EdgeMessage> split(const EdgeMessage& message, std::size_t limit) {
  const std::size_t overhead = sizeof(Head) + message.edge.size();
  if (limit <= overhead) throw Error("the broker's limit on a message is too small");
  std::vector<EdgeMessage> parts;
  for (std::size_t at = 0; at < message.bytes.size(); at += limit - overhead) {
    EdgeMessage& part = parts.emplace_back(message);
    part.offset += at;
    part.bytes = message.bytes.substr(at, limit - overhead);
  }
  return parts;
}

}  // namespace lacuna::pipeline
