#include "cli/inspect.hpp"

#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include <csignal>
#include <ctime>
#include <memory>
#include <mutex>
#include <utility>

#include "cli/commands.hpp"
#include "cli/duration_flag.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "config/config.hpp"
#include "core/error.hpp"
#include "daemon/udp_receiver.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "ingest/text/json_reader.hpp"

namespace lacuna::cli {
namespace {

struct Arguments {
  std::vector<std::string> inputs;
  std::vector<daemon::Address> addresses;
  Duration duration = std::chrono::minutes(1);
  std::string config;
  bool json = false;
  bool every_interface = false;
};

[[noreturn]] void refuse(text::Input& input) {
  if (input.peek().empty()) throw InputError(input.name(), "it is empty");
  // If its first object is broken, that is the better cause.
  if (text::looks_like_json(input.peek())) text::JsonReader(input).next();
  throw InputError(
      input.name(),
      "it is no pcap or pcapng capture, and no flow log (nfdump -o csv, or GoFlow2's or pmacct's "
      "JSON) with addresses, bytes and times");
}

Survey survey_files(const std::vector<std::string>& paths, Surveyor& surveyor) {
  text::InputList inputs(paths);
  Progress progress("Reading");
  const auto read_all = [&](auto& reader) {
    for (std::size_t count = 0; const auto item = reader.next(); ++count) {
      surveyor.add(*item);
      if (count % 1024 == 0) progress.update(inputs.progress());
    }
  };
  recordings::CaptureCounts captures;
  for (; text::Input* input = inputs.current(); inputs.advance()) {
    if (recordings::is_capture(*input)) {
      recordings::CaptureReader reader(*input);
      read_all(reader);
      captures += reader.counts();
    } else if (recordings::is_flow_log(*input)) {
      recordings::FlowLogReader reader(*input);
      read_all(reader);
    } else {
      refuse(*input);
    }
  }
  Survey survey = std::move(surveyor).finish();
  survey.captures = captures;
  return survey;
}

Survey survey_sockets(const Arguments& arguments, Surveyor& surveyor) {
  // Blocked before the receiver's threads begin, so that only this one takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  std::mutex mutex;
  std::uint64_t kernel_drops = 0;
  daemon::UdpReceiver receiver({.addresses = arguments.addresses, .sockets = 1},
                               [&](std::span<wire::Datagram> datagrams, std::uint64_t drops) {
                                 const std::scoped_lock lock(mutex);
                                 kernel_drops += drops;
                                 for (const wire::Datagram& datagram : datagrams) surveyor.add(datagram);
                               });
  receiver.start();
  for (const daemon::SocketHealth& socket : receiver.sockets()) {
    spdlog::info("listening on {} for {}, or until Ctrl-C", socket.address.text(),
                 format_duration(arguments.duration));
  }
  const timespec limit{std::chrono::floor<std::chrono::seconds>(arguments.duration).count(), 0};
  sigtimedwait(&stop_signals, nullptr, &limit);
  receiver.stop();
  Survey survey = std::move(surveyor).finish();
  survey.kernel_drops = kernel_drops;
  return survey;
}

void inspect(const Arguments& arguments) {
  if (arguments.inputs.empty() && arguments.addresses.empty())
    throw CLI::RequiredError("A capture or --listen");
  const daemon::Options settings =
      arguments.config.empty() ? daemon::Options() : config::load(arguments.config);
  Surveyor surveyor(settings.flows.decoder, settings.lateness);
  const Survey survey = arguments.inputs.empty() ? survey_sockets(arguments, surveyor)
                                                 : survey_files(arguments.inputs, surveyor);
  OutputFile output("-");
  output.write(arguments.json ? as_json(survey) : as_text(survey, arguments.every_interface));
  output.commit();
}

}  // namespace

void add_inspect(CLI::App& app) {
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("inspect", "Show what each exporter sends, and what is wrong with it");
  CLI::Option* inputs =
      command
          .add_option("capture", arguments->inputs,
                      "Captures, flow logs or folders of them, read as one stream; - is standard input")
          ->type_name("CAPTURE");
  const auto add_addresses = [arguments](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const auto address = daemon::parse_address(text);
      if (!address)
        throw CLI::ValidationError("--listen", "'" + text + "' is not " + std::string(daemon::address_form));
      arguments->addresses.push_back(*address);
    }
  };
  CLI::Option* listen = command
                            .add_option_function<std::vector<std::string>>(
                                "--listen", add_addresses,
                                "Receive exports here instead, such as 0.0.0.0:2055; may be repeated")
                            ->type_name("ADDRESS")
                            ->allow_extra_args(false)
                            ->excludes(inputs);
  add_duration(command, "--duration", arguments->duration, "How long to listen")
      ->default_str("1m")
      ->needs(listen);
  command
      .add_option("--config", arguments->config, "Take rates, the allow-list and the lateness from this file")
      ->type_name("FILE");
  command.add_flag("--all-interfaces", arguments->every_interface,
                   "List every interface, not just the ten busiest");
  command.add_flag("--json", arguments->json, "Print one JSON object");
  command.callback([arguments] { inspect(*arguments); });
}

}  // namespace lacuna::cli
