// One function a command. Each declares the command's flags, and the callback that runs it.
#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's name
class App;
}

namespace lacuna::cli {

void add_serve(CLI::App& app);
void add_replay(CLI::App& app);
void add_complete(CLI::App& app);
void add_inspect(CLI::App& app);
void add_generate(CLI::App& app);
void add_check_config(CLI::App& app);

}  // namespace lacuna::cli
