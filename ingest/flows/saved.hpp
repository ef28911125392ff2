// The stored form of what has been learnt from flows: a version number, and then the fields, in cereal's
// portable binary encoding. Reading throws Error for what is damaged or comes from a later release.
#pragma once

#include <string>
#include <string_view>

#include "ingest/flows/coverage.hpp"
#include "ingest/mapping/automatic.hpp"
#include "ingest/mapping/interface_directory.hpp"

namespace lacuna::flows {

std::string save(const CoverageHistory& history);
CoverageHistory read_coverage(std::string_view saved);

std::string save(const mapping::Choice& choice);
mapping::Choice read_choice(std::string_view saved);

std::string save(const mapping::InterfaceDirectory& directory);
std::vector<wire::InterfaceName> read_interface_names(std::string_view saved);

}  // namespace lacuna::flows
