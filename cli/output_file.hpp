#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace lacuna::cli {

// A file that appears whole or not at all: until commit(), whatever was at its path stays as it was.
// "-" is standard output. That, a device or a pipe is written as the text comes. Failures throw Error.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view text);

  // Reports any failure to write. With several files, flush them all before committing the first.
  void flush();
  void commit();

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  int open_draft();
  [[noreturn]] void fail() const;

  std::string path_;
  std::filesystem::path target_;  // empty when written directly
  std::filesystem::path draft_;
  bool draft_has_name_ = false;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

}  // namespace lacuna::cli
