#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace lacuna::wire {

// An IPv6 address as a 128-bit number, or an IPv4 address as ::ffff:a.b.c.d. All zeros stands for none.
struct Address {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  static constexpr Address from_v4(std::uint32_t number) { return {0, 0xffff'0000'0000ULL | number}; }
  // From 4 or 16 bytes in network order. Any other length gives none.
  static Address from_bytes(std::span<const std::uint8_t> bytes);

  constexpr bool is_v4() const { return high == 0 && low >> 32U == 0xffff; }
  constexpr std::uint32_t v4() const { return static_cast<std::uint32_t>(low); }
  // None, :: or 0.0.0.0.
  constexpr bool is_unspecified() const { return high == 0 && (low == 0 || low == from_v4(0).low); }

  // With all but the leading `bits` of the 128 cleared.
  constexpr Address masked(unsigned bits) const {
    const auto mask = [](unsigned ones) { return ones >= 64 ? ~0ULL : ~(~0ULL >> ones); };
    return {high & mask(bits), bits <= 64 ? 0 : low & mask(bits - 64)};
  }

  auto operator<=>(const Address&) const = default;
};

struct AddressHash {
  std::size_t operator()(Address address) const noexcept {
    const std::uint64_t mixed = (address.high * 0xff51afd7ed558ccdULL ^ address.low) * 0x9e3779b97f4a7c15ULL;
    return mixed ^ (mixed >> 32U);
  }
};

// The bits of an Address that come before an IPv4 address.
inline constexpr unsigned v4_offset_bits = 96;

struct Prefix {
  Address address;
  std::uint8_t bits = 128;  // of the 128, so that an IPv4 /24 has 120

  // An IPv6 prefix, even ::/0, holds no IPv4 address.
  constexpr bool contains(Address other) const {
    return other.is_v4() == address.is_v4() && other.masked(bits) == address;
  }

  auto operator<=>(const Prefix&) const = default;
};

std::optional<Address> parse_address(std::string_view text);
// Reads 192.0.2.0/24 or 2001:db8::/32, clearing any host bits. A bare address is a prefix of full length.
std::optional<Prefix> parse_prefix(std::string_view text);

std::string to_string(Address address);
std::string to_string(Prefix prefix);

}  // namespace lacuna::wire
