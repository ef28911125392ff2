#pragma once

#include <string>
#include <string_view>

#include "core/incident.hpp"

namespace lacuna::pipeline {

// One object on one line: the form of an incident in event files, the API and notifications.
std::string to_json(const Incident& incident);

// Reads that form back, its rates to seven digits. Throws Error.
Incident incident_from_json(std::string_view text);

}  // namespace lacuna::pipeline
