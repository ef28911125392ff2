// Builds exports, frames and captures byte by byte, from the specifications and with none of the decoder's
// code.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/time.hpp"
#include "ingest/wire/address.hpp"
#include "ingest/wire/flow.hpp"

namespace lacuna::test {

// 2024-01-01T00:00:00Z
inline constexpr Timestamp new_year{std::chrono::seconds(1'704'067'200)};

inline std::uint64_t unix_ms(Timestamp time) {
  return time.time_since_epoch().count();
}

inline std::string big_endian(std::uint64_t number, std::size_t length) {
  std::string bytes(length, '\0');
  for (; length > 0; number >>= 8U) bytes[--length] = static_cast<char>(number);
  return bytes;
}

inline std::string shorts(const std::vector<std::uint64_t>& numbers) {
  std::string bytes;
  for (const std::uint64_t number : numbers) bytes += big_endian(number, 2);
  return bytes;
}

inline std::string words(const std::vector<std::uint64_t>& numbers) {
  std::string bytes;
  for (const std::uint64_t number : numbers) bytes += big_endian(number, 4);
  return bytes;
}

inline std::string padded(std::string bytes) {
  bytes.resize((bytes.size() + 3) / 4 * 4);
  return bytes;
}

inline wire::Address ip(std::string_view text) {
  const auto address = wire::parse_address(text);
  if (!address) throw std::invalid_argument(std::string(text) + " is not an address");
  return *address;
}

inline std::string ip_bytes(std::string_view text) {
  const wire::Address address = ip(text);
  return address.is_v4() ? big_endian(address.v4(), 4)
                         : big_endian(address.high, 8) + big_endian(address.low, 8);
}

// The payload must outlive it.
inline wire::Datagram datagram(std::string_view payload, Timestamp arrival = new_year,
                               std::string_view source = "192.0.2.1", std::uint16_t port = 50'000) {
  return {{reinterpret_cast<const std::uint8_t*>(payload.data()), payload.size()}, ip(source), port, arrival};
}

// Each protocol takes what it has a place for.
struct Header {
  std::uint32_t sequence = 0;
  std::uint32_t domain = 0;
  Timestamp time = new_year;
  std::uint32_t uptime_ms = 3'600'000;
};

// NetFlow v5

struct V5Record {
  std::string source = "10.0.0.1";
  std::string destination = "10.1.0.1";
  std::uint32_t bytes = 100;
  std::uint32_t packets = 1;
  std::uint32_t first_ms = 3'600'000;  // of uptime
  std::uint32_t last_ms = 3'600'000;
  std::uint16_t input = 1;
  std::uint16_t output = 2;
  std::uint16_t source_port = 40'000;
  std::uint16_t destination_port = 443;
  std::uint8_t protocol = 6;
  std::uint8_t tcp_flags = 0;
  std::uint16_t source_as = 0;
  std::uint16_t destination_as = 0;
  std::string next_hop = "0.0.0.0";
};

inline std::string netflow5(const Header& header, const std::vector<V5Record>& records,
                            std::uint16_t sampling = 0) {
  const std::uint64_t time_ms = unix_ms(header.time);
  std::string bytes = shorts({5, records.size()}) +
                      words({header.uptime_ms, time_ms / 1000, time_ms % 1000 * 1'000'000, header.sequence}) +
                      shorts({header.domain, sampling});
  for (const V5Record& record : records) {
    bytes += ip_bytes(record.source) + ip_bytes(record.destination) + ip_bytes(record.next_hop) +
             shorts({record.input, record.output}) +
             words({record.packets, record.bytes, record.first_ms, record.last_ms}) +
             shorts({record.source_port, record.destination_port, record.tcp_flags,
                     std::uint64_t{record.protocol} << 8U, record.source_as, record.destination_as, 0, 0});
  }
  return bytes;
}

// NetFlow v9 and IPFIX

// A field with its value. A template is made from the fields of any one of its records.
struct Element {
  Element(std::uint16_t element, std::uint64_t value, std::size_t length = 4)
      : id(element), bytes(big_endian(value, length)) {}
  Element(std::uint16_t element, std::string value) : id(element), bytes(std::move(value)) {}

  Element of_enterprise(std::uint32_t number) && {
    enterprise = number;
    return std::move(*this);
  }
  Element of_variable_length() && {
    variable = true;
    return std::move(*this);
  }

  std::uint16_t id;
  std::string bytes;
  std::uint32_t enterprise = 0;
  bool variable = false;
};

using Elements = std::vector<Element>;

// The addresses, then the rest.
inline Elements between(std::string_view source, std::string_view destination, const Elements& rest) {
  const bool is_v4 = ip(source).is_v4();
  Elements record{Element(is_v4 ? 8 : 27, ip_bytes(source)), Element(is_v4 ? 12 : 28, ip_bytes(destination))};
  record.insert(record.end(), rest.begin(), rest.end());
  return record;
}

// One packet from 10.0.0.1 to 10.1.0.1.
inline Elements flow_of(std::uint64_t bytes, Elements rest = {}) {
  rest.emplace_back(1, bytes, 8);
  rest.emplace_back(2, 1);
  return between("10.0.0.1", "10.1.0.1", rest);
}

// Message(10, {.sequence = 7}).flows(256, {flow_of(100)}).bytes()
class Message {
 public:
  explicit Message(unsigned version, const Header& header = {}) : is_ipfix_(version == 10), header_(header) {}

  Message& set(std::uint16_t id, const std::string& body) {
    sets_ += shorts({id, 4 + body.size()}) + body;
    return *this;
  }
  Message& define(std::uint16_t id, const Elements& record) {
    ++records_;
    return set(is_ipfix_ ? 2 : 0, shorts({id, record.size()}) + specifiers(record));
  }
  // The first `scopes` fields are the scope.
  Message& define_options(std::uint16_t id, std::size_t scopes, const Elements& record) {
    ++records_;
    const std::string head = is_ipfix_ ? shorts({id, record.size(), scopes})
                                       : shorts({id, 4 * scopes, 4 * (record.size() - scopes)});
    return set(is_ipfix_ ? 3 : 1, padded(head + specifiers(record)));
  }
  Message& data(std::uint16_t id, const std::vector<Elements>& records) {
    std::string body;
    for (const Elements& record : records) {
      for (const Element& element : record) {
        const std::size_t length = element.bytes.size();
        if (element.variable) body += length < 255 ? big_endian(length, 1) : "\xff" + big_endian(length, 2);
        body += element.bytes;
      }
    }
    records_ += records.size();
    return set(id, padded(body));
  }
  // These two send the template, then the data.
  Message& flows(std::uint16_t id, const std::vector<Elements>& records) {
    return define(id, records.front()).data(id, records);
  }
  Message& options(std::uint16_t id, std::size_t scopes, const std::vector<Elements>& records) {
    return define_options(id, scopes, records.front()).data(id, records);
  }

  std::string bytes() const {
    const std::string common =
        words({unix_ms(header_.time) / 1000, header_.sequence, header_.domain}) + sets_;
    return (is_ipfix_ ? shorts({10, 4 + common.size()})
                      : shorts({9, records_}) + words({header_.uptime_ms})) +
           common;
  }

 private:
  static std::string specifiers(const Elements& record) {
    std::string bytes;
    for (const Element& element : record) {
      bytes += shorts({element.id | (element.enterprise != 0 ? 0x8000U : 0U),
                       element.variable ? 0xffff : element.bytes.size()});
      if (element.enterprise != 0) bytes += words({element.enterprise});
    }
    return bytes;
  }

  bool is_ipfix_;
  Header header_;
  std::size_t records_ = 0;
  std::string sets_;
};

// Packets and frames

// With no checksum. `position` is IPv4's field of flags and fragment offset.
inline std::string ip_packet(std::string_view source, std::string_view destination, std::uint8_t protocol,
                             const std::string& payload, std::uint16_t id = 0, std::uint16_t position = 0) {
  const std::string rest = ip_bytes(source) + ip_bytes(destination) + payload;
  if (ip(source).is_v4())
    return shorts({0x4500, 20 + payload.size(), id, position, 0x4000U | protocol, 0}) + rest;
  return shorts({0x6000, 0, payload.size(), std::uint64_t{protocol} << 8U | 64U}) + rest;
}

inline std::string udp(const std::string& payload, std::uint16_t source_port = 50'000,
                       std::uint16_t port = 2055) {
  return shorts({source_port, port, 8 + payload.size(), 0}) + payload;
}

// A packet of `bytes` in all, from port 40000 to 443.
inline std::string tcp_packet(std::string_view source, std::string_view destination, std::size_t bytes,
                              std::uint8_t flags = 0x10) {
  std::string segment = shorts({40'000, 443, 0, 0, 0, 0, 0x5000U | flags});
  segment.resize(bytes - (ip(source).is_v4() ? 20 : 40));
  return ip_packet(source, destination, 6, segment);
}

inline std::string mac_addresses() {
  return shorts({0x0200, 0, 1, 0x0200, 0, 2});
}

// `tags` go before the type: shorts({0x8100, 7}) is VLAN 7.
inline std::string ethernet(const std::string& packet, const std::string& tags = {}) {
  return mac_addresses() + tags + shorts({packet[0] >> 4U == 4 ? 0x0800U : 0x86ddU}) + packet;
}

// sFlow

inline std::string sflow_tagged(std::uint32_t format, const std::string& body) {
  return words({format, padded(body).size()}) + padded(body);
}

inline std::string sflow_address(std::string_view address) {
  return words({ip(address).is_v4() ? 1U : 2U}) + ip_bytes(address);
}

// The first 128 bytes, with a frame length that counts the 4 stripped bytes of the check sequence.
inline std::string sampled_header(const std::string& frame, std::uint32_t header_protocol = 1) {
  const std::string header = frame.substr(0, 128);
  return sflow_tagged(1, words({header_protocol, frame.size() + 4, 4, header.size()}) + header);
}

struct FlowSample {
  std::vector<std::string> records;
  std::uint32_t rate = 1;
  std::uint32_t input = 1;
  std::uint32_t output = 2;  // with its format in the two high bits
  std::uint32_t source = 1;  // the interface that was sampled
  std::uint32_t drops = 0;
  bool expanded = false;

  std::string bytes() const {
    std::string body =
        expanded ? words({1, 0, source, rate, rate, drops, 0, input, output >> 30U, output & 0x3fff'ffffU})
                 : words({1, source, rate, rate, drops, input, output});
    body += words({records.size()});
    for (const std::string& record : records) body += record;
    return sflow_tagged(expanded ? 3 : 1, body);
  }
};

inline std::string sflow(const Header& header, std::string_view agent,
                         const std::vector<std::string>& samples) {
  std::string bytes = words({5}) + sflow_address(agent) +
                      words({header.domain, header.sequence, header.uptime_ms, samples.size()});
  for (const std::string& sample : samples) bytes += sample;
  return bytes;
}

// Captures

struct Frame {
  std::string bytes;
  Timestamp time = new_year;
};

// An export on its way to the collector.
inline Frame export_frame(const std::string& payload, Timestamp time = new_year,
                          std::string_view source = "192.0.2.1") {
  return {ethernet(ip_packet(source, ip(source).is_v4() ? "192.0.2.99" : "2001:db8::99", 17, udp(payload))),
          time};
}

inline std::string pcap(const std::vector<Frame>& frames, std::uint32_t link_type = 1,
                        std::size_t snapshot = 262'144) {
  std::string bytes = words({0xa1b2c3d4, 0x0002'0004, 0, 0, snapshot, link_type});
  for (const auto& [frame, time] : frames) {
    bytes += words({unix_ms(time) / 1000, unix_ms(time) % 1000 * 1000, std::min(frame.size(), snapshot),
                    frame.size()}) +
             frame.substr(0, snapshot);
  }
  return bytes;
}

inline std::string pcapng(const std::vector<Frame>& frames, std::uint16_t link_type = 1) {
  const auto block = [](std::uint32_t type, const std::string& body) {
    const std::size_t length = 12 + padded(body).size();
    return words({type, length}) + padded(body) + words({length});
  };
  std::string bytes = block(0x0a0d0d0a, words({0x1a2b3c4d, 0x0001'0000, 0xffff'ffff, 0xffff'ffff})) +
                      block(1, shorts({link_type, 0}) + words({262'144}));
  for (const auto& [frame, time] : frames) {
    bytes += block(
        6, words({0}) + big_endian(unix_ms(time) * 1000, 8) + words({frame.size(), frame.size()}) + frame);
  }
  return bytes;
}

}  // namespace lacuna::test
