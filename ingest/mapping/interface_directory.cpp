#include "ingest/mapping/interface_directory.hpp"

#include "ingest/text/unicode.hpp"

namespace lacuna::mapping {

std::optional<wire::InterfaceName> InterfaceDirectory::updated(const wire::InterfaceName& heard) const {
  const wire::InterfaceName* known = find({heard.exporter, heard.index});
  if (heard.index == 0 ||
      (known != nullptr ? known->is_polled && !heard.is_polled : entries_.size() == most_named_interfaces))
    return std::nullopt;
  wire::InterfaceName entry{heard.exporter, heard.index, text::as_name(heard.name, most_name_bytes),
                            text::as_name(heard.description, most_name_bytes), heard.is_polled};
  if (known == nullptr) return entry;
  // An exporter may give the two in records of their own.
  if (entry.name.empty()) entry.name = known->name;
  if (entry.description.empty() && !heard.is_polled) entry.description = known->description;
  return entry != *known ? std::optional(entry) : std::nullopt;
}

void InterfaceDirectory::add(const wire::InterfaceName& heard) {
  if (auto entry = updated(heard)) entries_[{heard.exporter, heard.index}] = std::move(*entry);
}

const wire::InterfaceName* InterfaceDirectory::find(const Interface& interface) const {
  const auto found = entries_.find(interface);
  return found == entries_.end() ? nullptr : &found->second;
}

}  // namespace lacuna::mapping
