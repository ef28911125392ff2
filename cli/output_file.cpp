#include "cli/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace lacuna::cli {

namespace fs = std::filesystem;

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  int descriptor = -1;
  if (path_ == "-" || path_ == "/dev/stdout") {
    descriptor = dup(STDOUT_FILENO);
  } else if (fs::exists(status) && !fs::is_regular_file(status)) {
    descriptor = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    descriptor = open_draft();
    if (descriptor >= 0 && fs::exists(status)) fchmod(descriptor, static_cast<mode_t>(status.permissions()));
  }
  if (descriptor < 0) fail();
  file_.reset(fdopen(descriptor, "w"));
  if (!file_) fail();
}

OutputFile::~OutputFile() {
  if (draft_has_name_) unlink(draft_.c_str());
}

// Where the file system allows it the draft has no name, so that not even a kill leaves it behind.
int OutputFile::open_draft() {
  constexpr mode_t everyone_writes = 0666;  // less the umask
  std::error_code ignored;
  target_ = fs::weakly_canonical(fs::absolute(path_), ignored);
  draft_ =
      target_.parent_path() / (".lacuna-" + std::to_string(getpid()) + "-" + target_.filename().string());
  if (fs::exists("/proc/self/fd", ignored)) {
    const int nameless =
        open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, everyone_writes);
    if (nameless >= 0) return nameless;
  }
  const int named = open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, everyone_writes);
  draft_has_name_ = named >= 0;
  return named;
}

void OutputFile::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) fail();
}

void OutputFile::flush() {
  if (std::fflush(file_.get()) != 0) fail();
}

void OutputFile::commit() {
  flush();
  if (target_.empty()) return;
  if (!draft_has_name_) {
    const std::string handle = "/proc/self/fd/" + std::to_string(fileno(file_.get()));
    if (linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail();
    draft_has_name_ = true;
  }
  if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail();
  draft_has_name_ = false;
}

void OutputFile::fail() const {
  const std::string cause = std::generic_category().message(errno);
  throw Error("cannot write " + path_ + ": " + cause);
}

}  // namespace lacuna::cli
