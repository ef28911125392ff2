#include "ingest/wire/address.hpp"

#include <arpa/inet.h>

#include <array>
#include <charconv>

#include "ingest/wire/bytes.hpp"

namespace lacuna::wire {

Address Address::from_bytes(std::span<const std::uint8_t> bytes) {
  if (bytes.size() == 4) return from_v4(load32(bytes.data()));
  if (bytes.size() == 16) return {load64(bytes.data()), load64(bytes.data() + 8)};
  return {};
}

std::optional<Address> parse_address(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  const bool is_v6 = text.find(':') != std::string_view::npos;
  std::array<std::uint8_t, 16> bytes{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, terminated.data(), bytes.data()) != 1) return std::nullopt;
  return Address::from_bytes(std::span(bytes).first(is_v6 ? 16 : 4));
}

std::optional<Prefix> parse_prefix(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto address = parse_address(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return Prefix{*address};

  std::uint8_t length = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + slash + 1, end, length);
  const unsigned bits = length + (text.find(':') == std::string_view::npos ? v4_offset_bits : 0);
  if (error != std::errc{} || stop != end || bits > 128) return std::nullopt;
  return Prefix{address->masked(bits), static_cast<std::uint8_t>(bits)};
}

std::string to_string(Address address) {
  const std::array<std::uint64_t, 2> bytes{htobe64(address.high), htobe64(address.low)};
  const std::uint32_t v4_bytes = htonl(address.v4());
  std::array<char, INET6_ADDRSTRLEN> text{};
  return address.is_v4() ? inet_ntop(AF_INET, &v4_bytes, text.data(), text.size())
                         : inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::string to_string(Prefix prefix) {
  const unsigned length = prefix.bits - (prefix.address.is_v4() ? v4_offset_bits : 0);
  return to_string(prefix.address) + '/' + std::to_string(length);
}

}  // namespace lacuna::wire
