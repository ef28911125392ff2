#include "ingest/flows/naming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ingest/mapping/as_database.hpp"
#include "ingest/mapping/mapping.hpp"

namespace lacuna::flows {

void Naming::configure(const Options& options) {
  options_ = options;
  configured_ = options.mapping;
  hear(std::exchange(options_.interfaces, {}));
  update();
}

void Naming::hear(std::span<const wire::InterfaceName> names) {
  for (const wire::InterfaceName& heard : names) {
    if (news_.size() < mapping::most_named_interfaces && directory_->updated(heard)) news_.push_back(heard);
  }
}

void Naming::update() {
  if (has_news()) {
    auto directory = std::make_shared<mapping::InterfaceDirectory>(*directory_);
    for (const wire::InterfaceName& heard : std::exchange(news_, {})) directory->add(heard);
    directory_ = std::move(directory);
  }
  if (!configured_ || !configured_->needs_names()) return;
  options_.mapping = std::make_shared<const mapping::Mapping>(
      configured_->with_names(*directory_, keeps_nodes_ ? options_.mapping->nodes() : nullptr));
}

FlowNames Naming::names(NodeNames nodes) const {
  const auto interface = [directory = directory_, exporters = options_.exporters](wire::Address exporter,
                                                                                  std::uint32_t index) {
    const auto listed = std::ranges::find(exporters, exporter, &ExporterOptions::address);
    const std::string router =
        listed != exporters.end() && !listed->name.empty() ? listed->name : to_string(exporter);
    const wire::InterfaceName* known = directory->find({exporter, index});
    const std::string name = known != nullptr && !known->name.empty() ? known->name : std::to_string(index);
    return known != nullptr && !known->description.empty()
               ? fmt::format("{}:{} ({})", router, name, known->description)
               : fmt::format("{}:{}", router, name);
  };
  return {std::move(nodes),
          [database = options_.as_database](std::uint32_t number) {
            return mapping::as_label(number, database.get());
          },
          interface};
}

}  // namespace lacuna::flows
