#include <spdlog/spdlog.h>

#include <csignal>
#include <ctime>
#include <mutex>
#include <utility>

#include "cli/commands.hpp"
#include "cli/inspect/report.hpp"
#include "cli/inspect/suggestion.hpp"
#include "cli/inspect/survey.hpp"
#include "cli/output_file.hpp"
#include "cli/progress.hpp"
#include "config/config.hpp"
#include "core/error.hpp"
#include "daemon/inputs/flows/udp_receiver.hpp"
#include "ingest/recordings/flow_log_reader.hpp"
#include "ingest/text/json_reader.hpp"

namespace lacuna::cli {
namespace {

constexpr std::size_t items_between_updates = 1024;

[[noreturn]] void refuse(text::File& input) {
  if (input.peek().empty()) throw InputError(input.name(), "it is empty");
  // If its first object is broken, that is the better cause.
  if (text::looks_like_json(input.peek())) text::JsonReader(input).next();
  throw InputError(input.name(),
                   "it is no pcap or pcapng capture, and no flow log with addresses, bytes and times from "
                   "nfdump, GoFlow2, pmacct, Zeek, AWS, Google Cloud or Azure");
}

ExportSurvey survey_files(const std::vector<std::string>& paths, Surveyor& surveyor) {
  text::FileList inputs(paths);
  Progress progress("Reading");
  const auto read_all = [&](auto& reader) {
    for (std::size_t count = 0; const auto item = reader.next(); ++count) {
      surveyor.add(*item);
      if (count % items_between_updates == 0) progress.update(inputs.progress());
    }
  };
  recordings::CaptureCounts captures;
  for (; text::File* input = inputs.current(); inputs.advance()) {
    if (recordings::is_capture(*input)) {
      recordings::CaptureReader reader(*input);
      read_all(reader);
      captures += reader.counts();
    } else if (recordings::is_flow_log(*input)) {
      recordings::FlowLogReader reader(*input);
      read_all(reader);
      for (const std::string_view warning : reader.warnings()) spdlog::warn("{}: {}", input->name(), warning);
    } else {
      refuse(*input);
    }
  }
  ExportSurvey survey = std::move(surveyor).finish();
  survey.captures = captures;
  return survey;
}

ExportSurvey survey_sockets(const InspectFlags& flags, Surveyor& surveyor) {
  // The signals are blocked before the receiver's threads begin, so that only this one takes them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  std::mutex mutex;
  std::uint64_t kernel_drops = 0;
  daemon::UdpReceiver receiver({.addresses = flags.addresses, .sockets = 1},
                               [&](std::span<const wire::Datagram> datagrams, std::uint64_t drops) {
                                 const std::scoped_lock lock(mutex);
                                 kernel_drops += drops;
                                 for (const wire::Datagram& datagram : datagrams) surveyor.add(datagram);
                               });
  receiver.start();
  for (const daemon::SocketHealth& socket : receiver.sockets()) {
    spdlog::info("listening on {} for {}, or until Ctrl-C", socket.address.text(),
                 format_duration(flags.duration));
  }
  const timespec limit{std::chrono::floor<std::chrono::seconds>(flags.duration).count(), 0};
  sigtimedwait(&stop_signals, nullptr, &limit);
  receiver.stop();
  ExportSurvey survey = std::move(surveyor).finish();
  survey.kernel_drops = kernel_drops;
  return survey;
}

}  // namespace

void inspect(const InspectFlags& flags) {
  if (flags.inputs.empty() && flags.addresses.empty()) throw UsageError("A capture or --listen is required");
  const daemon::Options settings = flags.config.empty() ? daemon::Options() : config::load(flags.config);
  Surveyor surveyor(settings.flows.decoder, settings.lateness);
  const ExportSurvey survey =
      flags.inputs.empty() ? survey_sockets(flags, surveyor) : survey_files(flags.inputs, surveyor);
  OutputFile output("-");
  if (flags.suggests_config) {
    output.write(suggest_config(survey));
  } else {
    output.write(flags.json ? as_json(survey) : as_text(survey, flags.every_interface));
  }
  output.commit();
}

}  // namespace lacuna::cli
