#pragma once

namespace lacuna::cli {

// Reads the arguments, runs the command that they name, and returns the exit status. A mistake in the
// arguments is reported here; any other failure is thrown.
int run_command_line(int argc, char** argv);

}  // namespace lacuna::cli
