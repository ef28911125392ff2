// How the store comes by a database that it can use, whatever it finds on the disk.
#include <spdlog/spdlog.h>

#include <mutex>
#include <utility>

#include "pipeline/state/schema.hpp"
#include "pipeline/state/store.hpp"

namespace lacuna::pipeline {

Store::Store(StateOptions options, BinGrid grid) : options_(std::move(options)), grid_(grid) {
  open();
}

Store::~Store() {
  if (!health_.durable) return;
  try {
    // Leaves one file that is whole without its log, as a backup needs it.
    database_->execute("PRAGMA wal_checkpoint(TRUNCATE)");
  } catch (const StorageError& error) {
    spdlog::warn("the state's log stays beside it: {}", error.what());
  }
}

void Store::open() {
  if (!options_.directory) {
    use(Database(""), false);
    return;
  }
  try {
    use(open_file(*options_.directory), true);
  } catch (const StorageError& error) {
    spdlog::error(
        "cannot write to the state directory {}: {}. Going on, but until it can be written nothing will "
        "outlast a restart.",
        options_.directory->string(), error.what());
    database_.reset();
    std::optional<Database> copy = file_ ? file_->open_copy(state_migrations) : std::nullopt;
    is_copy_of_file_ = copy.has_value();
    use(copy ? std::move(*copy) : Database(""), false);
  }
}

Database Store::open_file(const std::filesystem::path& directory) {
  const StateFile& file = file_ ? *file_ : file_.emplace(directory);
  try {
    return file.open(state_migrations);
  } catch (const DamageError& damage) {
    file.replace_damaged(state_migrations, damage.what());
    ++health_.files_set_aside;
    return file.open(state_migrations);
  }
}

void Store::use(Database database, bool durable) {
  database_ = std::make_unique<Database>(std::move(database));
  health_.durable = durable;
  migrate(*database_, state_migrations);
  adopt_grid();
  measure_file();
}

void Store::return_to_directory() {
  if (health_.durable) return;
  const std::scoped_lock lock(mutex_);
  if (!options_.directory) return;
  try {
    Database file = open_file(*options_.directory);
    if (!is_copy_of_file_ && file.integer("SELECT 1 FROM grid")) {
      spdlog::error(
          "{} can be written now, but has a state that this run does not have; restart to go on from that "
          "one",
          options_.directory->string());
      options_.directory.reset();
      return;
    }
    database_->copy_to(file);
    database_ = std::make_unique<Database>(std::move(file));
    health_.durable = true;
    spdlog::info("the state is being saved in {} again", options_.directory->string());
  } catch (const Error& error) {
    spdlog::debug("the state directory still cannot be used: {}", error.what());
  }
}

void Store::adopt_grid() {
  const auto width_ms = database_->integer("SELECT width_ms FROM grid");
  if (width_ms == grid_.width.count() &&
      database_->integer("SELECT phase_ms FROM grid") == grid_.phase.count())
    return;
  if (width_ms && file_ && health_.durable) {
    const std::string was = format_duration(Duration(*width_ms));
    spdlog::warn("the bin width was {} and is now {}, so the model starts anew; the old state is kept as {}",
                 was, format_duration(grid_.width), file_->keep_copy(*database_, "bin-" + was).string());
  }
  database_->transact([&] {
    // A file with no width is new, or has lost only that row.
    if (width_ms) {
      database_->execute(
          "DELETE FROM grid; DELETE FROM bins; DELETE FROM reports; DELETE FROM readings;"
          "DELETE FROM parts; DELETE FROM records WHERE name LIKE 'cluster/%'");
      is_copy_of_file_ = false;
    }
    database_->run("INSERT INTO grid VALUES (?, ?)", grid_.width.count(), grid_.phase.count());
  });
}

void Store::recovering(const std::function<void()>& read) {
  try {
    read();
  } catch (const DamageError& damage) {
    reopen_damaged(damage.what());
    read();
  }
}

void Store::reopen_damaged(std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  database_.reset();
  try {
    if (file_ && health_.durable) {
      file_->replace_damaged(state_migrations, cause);
      ++health_.files_set_aside;
    }
  } catch (const StorageError& error) {
    spdlog::error("the state is damaged ({}), and {}. Going on without it.", cause, error.what());
    options_.directory.reset();
  }
  open();
}

}  // namespace lacuna::pipeline
