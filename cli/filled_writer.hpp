// Writes the output of `complete`. Rows are put into text on all cores, while another thread writes earlier
// ones.
#pragma once

#include <atomic>
#include <cstddef>
#include <future>
#include <string>
#include <vector>

#include "cli/output_file.hpp"
#include "cli/pair_rows.hpp"
#include "completion/fill/fill.hpp"
#include "core/workers.hpp"

namespace lacuna::cli {

class FilledWriter {
 public:
  FilledWriter(OutputFile& file, BinGrid grid, bool with_measure, Workers workers);

  // Both throw Error if the file refuses earlier rows.
  void add(const completion::FilledMatrix& matrix);
  void finish();

  std::size_t values() const { return values_; }
  std::size_t estimates() const { return estimates_; }

 private:
  // Pieces of text, whose memory is used again. The first `used` are to be written.
  struct Batch {
    std::vector<std::string> pieces;
    std::size_t used = 0;
    std::size_t rows = 0;
  };

  void hand_over();

  OutputFile& file_;
  BinGrid grid_;
  bool with_measure_;
  Workers workers_;
  PairRows rows_;
  std::size_t values_ = 0;
  std::atomic<std::size_t> estimates_ = 0;
  Batch filling_;
  Batch writing_;
  std::future<void> written_;  // last, so that it is waited for while the batch is still there
};

}  // namespace lacuna::cli
