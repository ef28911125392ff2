// A feed's templates, and the data that waits for those that have not come yet.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include "ingest/wire/bytes.hpp"
#include "ingest/wire/clock.hpp"
#include "ingest/wire/quota.hpp"
#include "ingest/wire/record_layout.hpp"

namespace lacuna::wire {

// Whether records can be laid out by it: they take some bytes, and fit in a datagram.
bool is_usable(const Template& definition);

// Appends the templates in a set, less withdrawals, which mean nothing over UDP (RFC 7011, 8.4). Returns
// false if the set is malformed.
bool read_templates(Bytes body, bool is_ipfix, bool is_options, std::vector<Template>& templates);

struct KnownTemplate {
  Template definition;
  RecordLayout layout;
  std::uint16_t port = 0;  // that it last came from
  bool used_from_other_ports = false;
  bool unconfirmed = false;  // whether it dates from before a restart, the exporter's or ours
};

enum class TemplateChange : std::uint8_t { none, changed, refused };

// Source ports do not separate feeds, since some exporters change theirs all the time. But two processes
// behind one address may give one ID two meanings, and then each keeps its own as long as it keeps its port.
class TemplateStore {
 public:
  TemplateStore(Quota& bytes, bool is_ipfix) : bytes_(bytes), is_ipfix_(is_ipfix) {}

  TemplateChange define(const Template& definition, std::uint16_t port, std::size_t most_templates);
  // Returns null for an unknown ID. The template is valid until the next definition.
  const KnownTemplate* use(std::uint16_t id, std::uint16_t port);
  bool knows(std::uint16_t id) const { return templates_.contains(id); }
  void mark_unconfirmed();

  // The templates of one ID are in the order in which they arrived.
  const std::multimap<std::uint16_t, KnownTemplate>& entries() const { return templates_; }

 private:
  std::multimap<std::uint16_t, KnownTemplate> templates_;
  QuotaShare bytes_;
  bool is_ipfix_;
};

struct WaitingSet {
  std::uint16_t port = 0;
  ExportTime time;
  std::uint64_t restarts = 0;       // of the feed, when it came
  std::vector<std::uint8_t> bytes;  // the records, after their lead

  Bytes body() const { return Bytes(bytes).subspan(record_lead_bytes); }
};

class WaitingSets {
 public:
  explicit WaitingSets(Quota& bytes) : bytes_(bytes) {}

  // Makes room, if need be, at the cost of the oldest data for the same template.
  void add(std::uint16_t id, Bytes body, std::uint16_t port, const ExportTime& time, std::uint64_t restarts);
  std::list<WaitingSet> take(std::uint16_t id);
  void drop_older_than(Duration wait, Timestamp now);
  void count_dropped() { ++dropped_; }

  std::vector<std::uint16_t> wanted_templates() const;
  std::uint64_t added() const { return added_; }
  std::uint64_t dropped() const { return dropped_; }

 private:
  void drop_first(std::list<WaitingSet>& sets);

  std::map<std::uint16_t, std::list<WaitingSet>> sets_;  // no list is empty
  QuotaShare bytes_;
  std::uint64_t added_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace lacuna::wire
