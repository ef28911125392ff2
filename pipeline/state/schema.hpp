// The state's format. A released step never changes; a new format is one more step.
#pragma once

#include <array>
#include <string_view>

namespace lacuna::pipeline {

// The table `parts` also holds the journal of open bins, which daemon/inputs/journal.hpp describes.
inline constexpr std::array<std::string_view, 1> state_migrations{R"(
  CREATE TABLE grid (width_ms INTEGER NOT NULL, phase_ms INTEGER NOT NULL);

  -- The window, as it was measured. All else about the model can be rebuilt from it.
  CREATE TABLE bins (bin INTEGER PRIMARY KEY, packed BLOB NOT NULL);

  -- Whole things that are replaced as they change, compressed: the model, templates, silences.
  CREATE TABLE records (name TEXT PRIMARY KEY, packed BLOB NOT NULL);

  -- In a cluster, an analyser's recent bins as each edge sent them, or an edge's spool.
  CREATE TABLE parts (bin INTEGER NOT NULL, name TEXT NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (bin, name));

  CREATE TABLE incidents (id INTEGER PRIMARY KEY, start_ms INTEGER NOT NULL, end_ms INTEGER, json TEXT NOT NULL);
  CREATE INDEX incidents_by_end ON incidents (end_ms);

  -- What was made of each bin. A row of readings holds one origin's; node numbers index the report's names.
  CREATE TABLE reports (bin INTEGER PRIMARY KEY, nodes BLOB NOT NULL);
  CREATE TABLE readings (bin INTEGER NOT NULL, measure INTEGER NOT NULL, origin INTEGER NOT NULL,
                         readings BLOB NOT NULL, PRIMARY KEY (bin, measure, origin));
)"};

}  // namespace lacuna::pipeline
