// Every command's flags and help. CLI11 is slow to compile, so no other file includes it.
#include "cli/command_line.hpp"

#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include <cstdio>
#include <memory>
#include <utility>

#include "cli/commands.hpp"
#include "config/config.hpp"

namespace lacuna::cli {
namespace {

using namespace std::chrono_literals;

constexpr int exit_usage = 2;

constexpr int most_threads = 1024;
constexpr double least_sensitivity = 0.1;
constexpr double most_sensitivity = 10;
// Both are multiples of real time.
constexpr double least_speed = 0.01;
constexpr double most_speed = 1e12;

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

// Joins the names of the choices as "first|last|sum".
std::string names_of(const auto& choices) {
  std::string names;
  for (const auto& [name, value] : choices) names += (names.empty() ? "" : "|") + name;
  return names;
}

// Adds a flag whose text `parse` turns into an optional value. `form` says what the text must be.
CLI::Option* add_parsed(CLI::App& command, const std::string& name, auto& target, const auto& parse,
                        const std::string& form, const std::string& help) {
  const auto read = [=, &target](const std::string& text) {
    const auto parsed = parse(text);
    if (!parsed) throw CLI::ValidationError(name, "'" + text + "' is " + form);
    const auto& value = *parsed;
    target = value;
  };
  return command.add_option_function<std::string>(name, read, help);
}

CLI::Option* add_text(CLI::App& command, const char* name, auto& target, const char* type, const char* help) {
  return command.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
}

CLI::Option* add_duration(CLI::App& command, const std::string& name, auto& target, const std::string& help) {
  const auto parse_whole_seconds = [](const std::string& text) {
    const auto duration = parse_duration(text);
    return duration >= 1s && *duration % 1s == 0s ? duration : std::nullopt;
  };
  return add_parsed(command, name, target, parse_whole_seconds,
                    "not a duration in whole seconds, such as 30s, 5m or 7d", help)
      ->type_name("DURATION");
}

CLI::Option* add_time(CLI::App& command, const std::string& name, auto& target, const std::string& help) {
  return add_parsed(command, name, target, &parse_time, "not a time such as 2025-01-06T00:00:00Z", help)
      ->type_name("TIME");
}

template <class Value>
CLI::Option* add_choice(CLI::App& command, const std::string& name, auto& target,
                        const Choices<Value>& choices, const std::string& help) {
  const auto parse_choice = [choices](const std::string& text) -> std::optional<Value> {
    for (const auto& [word, value] : choices) {
      if (text == word) return value;
    }
    return std::nullopt;
  };
  const std::string names = names_of(choices);
  return add_parsed(command, name, target, parse_choice, "none of " + names, help)->type_name(names);
}

// The name is looked up later, once the configuration has declared its measures.
CLI::Option* add_measure(CLI::App& command, std::string& target, const std::string& help) {
  return command.add_option("--measure", target, help)->type_name("NAME");
}

// Adds a command that calls `run`. The flags that it returns live as long as the command.
template <class Flags>
std::pair<CLI::App&, Flags&> add_command(CLI::App& app, const char* name, void (*run)(const Flags&),
                                         const char* help) {
  const auto flags = std::make_shared<Flags>();
  return {*app.add_subcommand(name, help)->callback([run, flags] { run(*flags); }), *flags};
}

void add_trace_flags(CLI::App& command, ingest::TraceOptions& options, std::string& measure) {
  using ingest::Duplicates;
  using text::DateOrder;
  using text::DecimalMark;
  const std::vector flags{
      add_measure(command, measure,
                  "What the values are: bytes, packets, latency (ms), loss (0 to 1), or a declared one"),
      add_text(command, "--time-column", options.time_column, "NAME",
               "The column or key that holds the time"),
      add_text(command, "--origin-column", options.origin_column, "NAME", "The one that holds the origin"),
      add_text(command, "--destination-column", options.destination_column, "NAME",
               "The one that holds the destination"),
      add_text(command, "--value-column", options.value_column, "NAME", "The one that holds the value"),
      add_text(command, "--pair-separator", options.pair_separator, "TEXT",
               "What parts origin and destination in a column's name"),
      add_text(command, "--nodes", options.nodes, "A,B,...",
               "The nodes of flattened matrices, in their order")
          ->delimiter(','),
      add_time(command, "--start", options.start,
               "The time of the first of flattened matrices that carry none"),
      add_text(command, "--encoding", options.encoding, "NAME",
               "Of text that is not UTF-8, such as windows-1252"),
      add_choice<char>(command, "--delimiter", options.delimiter,
                       {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}},
                       "What parts the fields"),
      add_choice<DecimalMark>(command, "--decimal", options.decimal,
                              {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
                              "The decimal mark; the other one then parts thousands"),
      add_choice<DateOrder>(command, "--date-order", options.date_order,
                            {{"day-first", DateOrder::day_first}, {"month-first", DateOrder::month_first}},
                            "How to read 01/02/2025"),
      add_text(command, "--missing", options.missing, "TEXT",
               "What stands for a missing value, such as NaN or -1; may be repeated"),
      add_choice<Duplicates>(command, "--duplicates", options.duplicates,
                             {{"refuse", Duplicates::refuse},
                              {"first", Duplicates::first},
                              {"last", Duplicates::last},
                              {"sum", Duplicates::sum},
                              {"mean", Duplicates::mean}},
                             "What to do with several values for one pair and time [refuse]"),
  };
  for (CLI::Option* flag : flags) flag->group("Where a trace does not say");
}

void add_prometheus_flags(CLI::App& command, PrometheusFlags& flags, CLI::Option* inputs) {
  daemon::PrometheusOptions& options = flags.options;
  const std::string group = "From Prometheus, in place of files";
  CLI::Option* url =
      add_text(command, "--prometheus", options.server.url, "URL", "The server, without /api/v1");
  CLI::Option* query = add_text(command, "--query", options.query, "PROMQL",
                                "What to ask for; $__interval is the width of a bin");
  url->group(group)->excludes(inputs)->needs(query);
  const std::vector others{
      query,
      add_text(command, "--origin-label", options.origin_label, "NAME", "The label that names the origin"),
      add_text(command, "--destination-label", options.destination_label, "NAME",
               "That of the destination; leave one of the two out for totals"),
      add_duration(command, "--since", flags.since, "How far to go back")
          ->default_str(format_duration(flags.since)),
      add_time(command, "--until", flags.until, "Where to go back from [now]"),
      add_text(command, "--token-file", flags.token_file, "FILE", "Holds a bearer token"),
      add_text(command, "--user", options.server.user, "NAME", "For basic authentication"),
      add_text(command, "--password-file", flags.password_file, "FILE", "Holds that user's password"),
      add_text(command, "--ca-file", options.server.ca_file, "FILE",
               "The authority to trust, in place of the system's"),
      add_text(command, "--header", options.server.headers, "TEXT",
               "Such as 'X-Scope-OrgID: noc'; may be repeated"),
      add_duration(command, "--timeout", options.server.timeout, "For each request")
          ->default_str(format_duration(options.server.timeout)),
  };
  for (CLI::Option* flag : others) flag->group(group)->needs(url);
}

void add_recording_flags(CLI::App& command, RecordingFlags& flags) {
  CLI::Option* inputs =
      command.add_option("input", flags.inputs, "Files or folders, read as one stream; - is standard input")
          ->type_name("INPUT");
  command.add_option("--config", flags.config_file, "A configuration file")->type_name("FILE");
  command
      .add_option("--backend", flags.backend, "Where the model is fitted; auto takes a GPU if there is one")
      ->option_text(names_of(config::backend_names()))
      ->check(CLI::IsMember(config::backend_names()));
  command.add_option("--solver", flags.solver, "How the tensor is fitted")
      ->option_text(names_of(config::solver_names()))
      ->check(CLI::IsMember(config::solver_names()));
  command
      .add_option("--rank", flags.rank,
                  "The tensor's rank, 0 to turn it off; chosen from the data by default")
      ->type_name("N")
      ->check(CLI::Range(0, static_cast<int>(kernels::max_rank)).description(""));
  command.add_option("--threads", flags.threads, "CPU threads; every core by default")
      ->type_name("N")
      ->check(CLI::Range(1, most_threads).description(""));
  add_duration(command, "--bin", flags.bin, "The width of a bin, such as 5m; a trace's own by default");
  add_trace_flags(command, flags.source.trace, flags.measure);
  add_prometheus_flags(command, flags.prometheus, inputs);
}

void add_serve(CLI::App& app) {
  const auto [command, flags] = add_command(app, "serve", serve, "Run the daemon");
  command.add_option("--config", flags.config, "The configuration file; SIGHUP reads it again")
      ->type_name("FILE")
      ->required();
  CLI::Option* prime =
      command.add_option("--prime", flags.primer, "If the state is empty, first learn from this recording")
          ->type_name("INPUT");
  add_measure(command, flags.primer_measure, "What that recording's values are, where it does not say")
      ->needs(prime);
}

void add_replay(CLI::App& app) {
  const auto [command, flags] = add_command(app, "replay", replay, "Find the incidents in a recording");
  command.add_option("--events", flags.events, "Write the incidents, as JSON Lines")->type_name("FILE");
  command.add_option("--scores", flags.scores, "Write every score of 1 or more, as CSV")->type_name("FILE");
  command.add_option("--metrics", flags.metrics, "Write what /metrics would show at the end")
      ->type_name("FILE");
  command.add_option("--report", flags.report, "Write a page to look at, as one HTML file")
      ->type_name("FILE");
  const auto read_address = [&listen = flags.listen](const std::string& text) {
    listen = daemon::parse_endpoint(text);
    if (!listen) throw CLI::ValidationError("--listen", "must be " + std::string(daemon::endpoint_form));
  };
  command
      .add_option_function<std::string>("--listen", read_address,
                                        "Serve HTTP while playing, as the daemon does")
      ->type_name("ADDRESS");
  command
      .add_option("--speed", flags.speed,
                  "Play at N times real time; with --listen, a bin a second by default")
      ->type_name("N")
      ->check(CLI::Range(least_speed, most_speed).description(""));
  add_recording_flags(command, flags.recording);
  command
      .add_option("--sensitivity", flags.recording.sensitivity,
                  "Above 1 raises more incidents, below 1 fewer")
      ->type_name("X")
      ->check(CLI::Range(least_sensitivity, most_sensitivity).description(""));
}

void add_complete(CLI::App& app) {
  const auto [command, flags] =
      add_command(app, "complete", complete, "Fill in what a recording did not measure");
  command.add_option("-o,--output", flags.output, "The completed matrix, as CSV; - is standard output")
      ->type_name("FILE")
      ->required();
  command
      .add_option("--suggest-probes", flags.suggest_probes,
                  "Write the pairs whose probes would teach the most, as CSV")
      ->type_name("FILE");
  add_recording_flags(command, flags.recording);
  flags.recording.source.hindsight = true;
}

void add_inspect(CLI::App& app) {
  const auto [command, flags] =
      add_command(app, "inspect", inspect, "Show what each exporter sends, and what is wrong with it");
  CLI::Option* inputs =
      command
          .add_option("capture", flags.inputs,
                      "Captures, flow logs or folders of them, read as one stream; - is standard input")
          ->type_name("CAPTURE");
  const auto read_addresses = [&addresses = flags.addresses](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const auto address = daemon::parse_endpoint(text);
      if (!address)
        throw CLI::ValidationError("--listen", "'" + text + "' is not " + std::string(daemon::endpoint_form));
      addresses.push_back(*address);
    }
  };
  CLI::Option* listen = command
                            .add_option_function<std::vector<std::string>>(
                                "--listen", read_addresses,
                                "Receive exports here instead, such as 0.0.0.0:2055; may be repeated")
                            ->type_name("ADDRESS")
                            ->allow_extra_args(false)
                            ->excludes(inputs);
  add_duration(command, "--duration", flags.duration, "How long to listen")
      ->default_str(format_duration(flags.duration))
      ->needs(listen);
  command.add_option("--config", flags.config, "Take rates, the allow-list and the lateness from this file")
      ->type_name("FILE");
  command.add_flag("--all-interfaces", flags.every_interface,
                   "List every interface, not just the ten busiest");
  CLI::Option* json = command.add_flag("--json", flags.json, "Print one JSON object");
  command
      .add_flag("--suggest-config", flags.suggests_config, "Print a first configuration for these exports")
      ->excludes(json);
}

void add_generate(CLI::App& app) {
  const auto [command, flags] =
      add_command(app, "generate", generate, "Make a believable trace, with planted incidents");
  ingest::GeneratorOptions& options = flags.options;
  command
      .add_option("-o,--output", flags.output,
                  "Where the trace goes, as CSV; traffic is in bytes a second [standard output]")
      ->type_name("FILE");
  command.add_option("--labels", flags.labels, "Where the planted incidents go, as JSON Lines")
      ->type_name("FILE");
  const auto add_number = [&](const char* name, auto& target, const char* help) {
    command.add_option(name, target, help)->capture_default_str();
  };
  add_number("--nodes", options.nodes, "How many nodes");
  add_choice<Measure>(command, "--measure", options.measure,
                      {{"latency", Measure::latency}, {"loss", Measure::loss}},
                      "Make a mesh of probes instead of traffic");
  add_number("--probed", options.probed, "The share of a mesh's pairs that is ever probed");
  add_number("--partners", options.partners, "How many destinations the average origin sends to");
  add_time(command, "--start", options.start, "The time of the first bin")
      ->default_str(format_time(options.start));
  add_duration(command, "--duration", options.duration, "How long the trace is")
      ->default_str(format_duration(options.duration));
  add_duration(command, "--bin", options.bin, "How wide a bin is")->default_str(format_duration(options.bin));
  add_number("--seed", options.seed, "The same seed and flags give the same trace");
  add_number("--noise", options.noise, "1 is as noisy as the Abilene backbone, 0 is not at all");
  add_number("--gaps", options.gaps, "The share of values that is missing");
  add_number("--sampling", options.sampling, "Count one packet in this many");
  add_number("--incidents-per-day", options.incidents_per_day,
             "How many to plant a day, after the calm; 0 for none");
  add_duration(command, "--calm", options.calm,
               "The time before the first incident [half the duration, 7d at most]");
}

void add_check_config(CLI::App& app) {
  const auto [command, file] = add_command(app, "check-config", check_config, "Check a configuration file");
  command.add_option("file", file, "The configuration file")->type_name("FILE")->required();
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Finds anomalies in network traffic, and fills in what was not measured.", "lacuna");
  app.set_version_flag("--version", "lacuna " LACUNA_VERSION);
  app.require_subcommand(0, 1);
  app.fallthrough();
  app.add_flag_callback(
      "-q,--quiet", [] { spdlog::set_level(spdlog::level::warn); }, "Log only warnings and errors");
  for (const auto add : {add_serve, add_replay, add_complete, add_inspect, add_generate, add_check_config})
    add(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  } catch (const UsageError& error) {
    app.exit(CLI::ValidationError(error.what()));
    return exit_usage;
  }
  if (!app.get_subcommands().empty()) return 0;
  std::fputs(app.help().c_str(), stderr);
  return exit_usage;
}

}  // namespace lacuna::cli
