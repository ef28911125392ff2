#pragma once

#include <memory>

#include "ingest/source.hpp"
#include "ingest/text/file.hpp"

namespace lacuna::ingest {

// Reads all the inputs, since rows may come in any order, and so reports every fault before the first bin.
// Nodes are numbered in the order of their names: the bins do not depend on how the files were laid out.
std::unique_ptr<BinSource> open_trace(text::FileList& inputs, const SourceOptions& options);

}  // namespace lacuna::ingest
