#pragma once

#include <string>

#include "core/incident.hpp"

namespace lacuna::pipeline {

// One object on one line: the form of an incident in event files, the API and notifications.
std::string to_json(const Incident& incident);

}  // namespace lacuna::pipeline
