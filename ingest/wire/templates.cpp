#include "ingest/wire/templates.hpp"

#include <algorithm>
#include <iterator>

#include "ingest/wire/elements.hpp"

namespace lacuna::wire {
namespace {

constexpr std::uint16_t least_template_id = 256;
constexpr std::size_t field_bytes = 4;
// One ID may have this many definitions at a time, each from another source port.
constexpr std::ptrdiff_t most_meanings = 4;

std::size_t footprint(const Template& definition) {
  return sizeof(KnownTemplate) + definition.fields.size() * (sizeof(Field) + sizeof(std::uint32_t));
}

// The size includes an allowance for the nodes of the list and the map that hold the set.
std::size_t footprint(Bytes waiting_body) {
  return 3 * sizeof(WaitingSet) + waiting_body.size();
}

}  // namespace

bool is_usable(const Template& definition) {
  std::size_t least_bytes = 0;
  for (const Field& field : definition.fields)
    least_bytes += field.length == variable_length ? 1 : field.length;
  return definition.id >= least_template_id && least_bytes > 0 && least_bytes < variable_length &&
         definition.scope_fields <= definition.fields.size();
}

bool read_templates(Bytes body, bool is_ipfix, bool is_options, std::vector<Template>& templates) {
  ByteCursor cursor(body);
  const std::size_t least_bytes = is_options && !is_ipfix ? 6 : 4;
  while (cursor.left() >= least_bytes && !is_zero_fill(cursor.rest())) {
    Template definition{.id = cursor.u16(), .is_options = is_options};
    std::size_t count = cursor.u16();
    if (is_options && !is_ipfix) {
      // NetFlow v9 gives the lengths of the two lists of fields, where IPFIX gives counts.
      definition.scope_fields = count / field_bytes;
      count = definition.scope_fields + cursor.u16() / field_bytes;
    } else if (is_options && count > 0) {
      definition.scope_fields = cursor.u16();
    }
    if (count == 0) continue;
    if (count * field_bytes > cursor.left()) return false;
    definition.fields.resize(count);
    for (Field& field : definition.fields) {
      field = {cursor.u16(), cursor.u16()};
      if (!is_ipfix || (field.element & element::enterprise_bit) == 0) continue;
      field.element -= element::enterprise_bit;
      field.enterprise = cursor.u32();
    }
    if (cursor.failed() || !is_usable(definition)) return false;
    templates.push_back(std::move(definition));
  }
  return true;
}

TemplateChange TemplateStore::define(const Template& definition, std::uint16_t port,
                                     std::size_t most_templates) {
  auto [entry, end] = templates_.equal_range(definition.id);
  std::ptrdiff_t meanings = std::distance(entry, end);
  KnownTemplate* same = nullptr;
  TemplateChange change = TemplateChange::none;
  while (entry != end) {
    KnownTemplate& known = entry->second;
    if (known.definition == definition) {
      same = &known;
    } else if (known.port == port || known.used_from_other_ports || meanings >= most_meanings) {
      bytes_.give_back(footprint(known.definition));
      entry = templates_.erase(entry);
      --meanings;
      change = TemplateChange::changed;
      continue;
    }
    ++entry;
  }
  if (same != nullptr) {
    same->port = port;
    same->unconfirmed = false;
    return change;
  }
  if (templates_.size() >= most_templates || !bytes_.take(footprint(definition)))
    return TemplateChange::refused;
  templates_.emplace(definition.id, KnownTemplate{definition, RecordLayout(definition, is_ipfix_), port});
  return TemplateChange::changed;
}

const KnownTemplate* TemplateStore::use(std::uint16_t id, std::uint16_t port) {
  KnownTemplate* newest = nullptr;
  for (auto entry = templates_.lower_bound(id); entry != templates_.end() && entry->first == id; ++entry) {
    newest = &entry->second;
    if (newest->port == port) return newest;
  }
  if (newest != nullptr) newest->used_from_other_ports = true;
  return newest;
}

void TemplateStore::mark_unconfirmed() {
  for (auto& [id, known] : templates_) known.unconfirmed = true;
}

void WaitingSets::add(std::uint16_t id, Bytes body, std::uint16_t port, const ExportTime& time,
                      std::uint64_t restarts) {
  ++added_;
  std::list<WaitingSet>& sets = sets_[id];
  while (!bytes_.take(footprint(body))) {
    if (sets.empty()) {
      sets_.erase(id);
      ++dropped_;
      return;
    }
    drop_first(sets);
  }
  sets.push_back({port, time, restarts, std::vector<std::uint8_t>(record_lead_bytes + body.size())});
  std::ranges::copy(body, sets.back().bytes.begin() + record_lead_bytes);
}

std::list<WaitingSet> WaitingSets::take(std::uint16_t id) {
  auto node = sets_.extract(id);
  if (node.empty()) return {};
  for (const WaitingSet& set : node.mapped()) bytes_.give_back(footprint(set.body()));
  return std::move(node.mapped());
}

void WaitingSets::drop_first(std::list<WaitingSet>& sets) {
  bytes_.give_back(footprint(sets.front().body()));
  sets.pop_front();
  ++dropped_;
}

void WaitingSets::drop_older_than(Duration wait, Timestamp now) {
  for (auto entry = sets_.begin(); entry != sets_.end();) {
    std::list<WaitingSet>& sets = entry->second;
    while (!sets.empty() && std::chrono::abs(now - sets.front().time.arrival) > wait) drop_first(sets);
    entry = sets.empty() ? sets_.erase(entry) : std::next(entry);
  }
}

std::vector<std::uint16_t> WaitingSets::wanted_templates() const {
  std::vector<std::uint16_t> ids;
  ids.reserve(sets_.size());
  for (const auto& [id, sets] : sets_) ids.push_back(id);
  return ids;
}

}  // namespace lacuna::wire
