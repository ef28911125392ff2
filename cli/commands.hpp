// One function a command. Each declares the command's flags, and the callback that runs it.
#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's name
class App;
}

namespace lacuna::cli {

void add_generate(CLI::App& app);

}  // namespace lacuna::cli
