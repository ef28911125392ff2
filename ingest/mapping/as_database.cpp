#include "ingest/mapping/as_database.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <maxminddb.h>
#include <netinet/in.h>

#include <array>
#include <charconv>
#include <cstring>

#include "core/error.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::mapping {
namespace {

constexpr std::size_t most_as_name_bytes = 100;

// The first of these keys that the record has. MaxMind and DB-IP use the first of each list, and IPinfo the
// others.
MMDB_entry_data_s first_of(MMDB_entry_s record, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    MMDB_entry_data_s data{};
    const std::array<const char*, 2> path{key};
    if (MMDB_aget_value(&record, &data, path.data()) == MMDB_SUCCESS && data.has_data) return data;
  }
  return {};
}

std::string_view text_of(const MMDB_entry_data_s& data) {
  return data.type == MMDB_DATA_TYPE_UTF8_STRING ? std::string_view(data.utf8_string, data.data_size) : "";
}

std::uint32_t as_number_in(const MMDB_entry_s& record) {
  const MMDB_entry_data_s data = first_of(record, {"autonomous_system_number", "asn"});
  if (data.type == MMDB_DATA_TYPE_UINT32) return data.uint32;
  const std::string_view digits = text_of(data).substr(text_of(data).starts_with("AS") ? 2 : 0);
  std::uint32_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

}  // namespace

AsDatabase::AsDatabase(const std::filesystem::path& file) {
  auto opened = std::make_unique<MMDB_s>();
  const auto check = [](int status) {
    if (status != MMDB_SUCCESS)
      throw Error(fmt::format("it is no sound file in MaxMind's format: {}", MMDB_strerror(status)));
  };
  check(MMDB_open(file.c_str(), MMDB_MODE_MMAP, opened.get()));
  file_.reset(opened.release(), [](MMDB_s* own) {
    MMDB_close(own);
    std::default_delete<MMDB_s>()(own);
  });
  const auto read_record = [&](std::uint8_t type, const MMDB_entry_s& record) {
    if (type != MMDB_RECORD_TYPE_DATA || numbers_.contains(record.offset)) return;
    const std::uint32_t number = numbers_[record.offset] = as_number_in(record);
    if (number != 0)
      names_[number] =
          text::as_name(text_of(first_of(record, {"autonomous_system_organization", "as_name", "name"})),
                        most_as_name_bytes);
  };
  for (std::uint32_t index = 0; index < file_->metadata.node_count; ++index) {
    MMDB_search_node_s node{};
    check(MMDB_read_node(file_.get(), index, &node));
    read_record(node.left_record_type, node.left_record_entry);
    read_record(node.right_record_type, node.right_record_entry);
  }
  if (names_.empty()) throw Error("it holds no AS numbers; use a database of them, such as GeoLite2 ASN");
}

AsDatabase::Found AsDatabase::find(wire::Address address) const {
  const sockaddr_in v4{.sin_family = AF_INET, .sin_addr = {htobe32(address.v4())}};
  sockaddr_in6 v6{.sin6_family = AF_INET6};
  const std::array halves{htobe64(address.high), htobe64(address.low)};
  std::memcpy(&v6.sin6_addr, halves.data(), sizeof halves);
  int status = MMDB_SUCCESS;
  const MMDB_lookup_result_s result = MMDB_lookup_sockaddr(
      file_.get(),
      address.is_v4() ? reinterpret_cast<const sockaddr*>(&v4) : reinterpret_cast<const sockaddr*>(&v6),
      &status);
  if (status != MMDB_SUCCESS) return {};
  const auto found = result.found_entry ? numbers_.find(result.entry.offset) : numbers_.end();
  return {found != numbers_.end() ? found->second : 0,
          result.netmask + (file_->metadata.ip_version == 4 ? wire::v4_offset_bits : 0)};
}

std::string_view AsDatabase::name_of(std::uint32_t number) const {
  const auto found = names_.find(number);
  return found == names_.end() ? std::string_view() : found->second;
}

std::string as_label(std::uint32_t number, const AsDatabase* database) {
  const std::string_view name = database != nullptr ? database->name_of(number) : "";
  return fmt::format("AS{}{}{}", number, name.empty() ? "" : " ", name);
}

void AsNumbering::complete(std::span<wire::Flow> flows) {
  for (wire::Flow& flow : flows) {
    if (flow.source_as == 0) flow.source_as = number_of(flow.source);
    if (flow.destination_as == 0) flow.destination_as = number_of(flow.destination);
  }
}

// Hardly any prefix that is routed on the Internet is longer than a /24 or a /48.
std::uint32_t AsNumbering::number_of(wire::Address address) {
  if (address.is_unspecified()) return 0;
  const unsigned bits = address.is_v4() ? wire::v4_offset_bits + 24 : 48;
  const wire::Address prefix = address.masked(bits);
  Remembered& known = remembered_[wire::AddressHash{}(prefix) % remembered_.size()];
  if (known.prefix == prefix) return known.number;
  const AsDatabase::Found found = database_->find(address);
  if (found.bits <= bits) known = {prefix, found.number};
  return found.number;
}

}  // namespace lacuna::mapping
