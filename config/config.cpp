#include "config/config.hpp"

#include <fmt/core.h>

#include "config/alert_keys.hpp"
#include "config/flow_keys.hpp"
#include "config/measure_keys.hpp"
#include "config/prometheus_keys.hpp"
#include "config/schema.hpp"
#include "config/service_keys.hpp"
#include "config/topology_keys.hpp"
#include "core/error.hpp"
#include "ingest/text/file.hpp"
#include "ingest/text/number_parser.hpp"
#include "ingest/text/units.hpp"

namespace lacuna::config {
namespace {

using namespace std::chrono_literals;
using daemon::Options;

constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;
constexpr std::int64_t min_window_bins = 4;
constexpr std::int64_t max_window_bins = 1'000'000;

Key window_keys(Options& options) {
  const auto bin = [&](const Value& value) {
    options.bin = value.duration(1s, 24h);
    if (*options.bin % 1s != 0s) value.must_be("a whole number of seconds");
  };
  const auto check = [&](const Value& table) {
    const std::int64_t bins = options.model.window / options.bin.value_or(daemon::default_bin);
    if (bins >= min_window_bins && bins <= max_window_bins) return;
    table.fail(fmt::format("would hold {} bins; set its length and bin so that it holds from {} to {}", bins,
                           min_window_bins, max_window_bins));
  };
  return {
      .name = "window",
      .keys = {{"bin", bin},
               {"length", [&](const Value& value) { options.model.window = value.duration(1s, 366 * 24h); }},
               {"timezone",
                [&](const Value& value) {
                  options.model.timezone = value.parsed(
                      TimeZone::named, R"(a time zone that this machine knows, such as "Europe/Berlin")");
                }},
               {"lateness", [&](const Value& value) { options.lateness = value.duration(0s, 24h); }}},
      .check = check};
}

// Empty for "auto".
std::optional<std::size_t> memory_bytes(const Value& value) {
  if (value.is_text("auto")) return std::nullopt;
  const auto parse = [](const std::string& written) -> std::optional<std::size_t> {
    constexpr double least = 64U << 20U;
    constexpr double most = 1e15;
    const auto [digits, unit] = text::split_unit(written);
    const std::optional<double> number = text::read_number(text::DecimalMark::point, digits);
    const std::optional<text::UnitScale> scale = text::parse_unit(unit);
    if (!number || !scale || scale->base != text::BaseUnit::bytes) return std::nullopt;
    const double bytes = *number * scale->factor;
    return bytes >= least && bytes <= most ? std::optional(static_cast<std::size_t>(bytes)) : std::nullopt;
  };
  return value.parsed(parse, R"("auto" or a size from 64 MiB to 1000 TB, such as "8 GiB")");
}

Key model_keys(Options& options) {
  const auto rank = [&](const Value& value) {
    if (!value.is_text("auto")) options.model.rank = value.integer(0, kernels::max_rank);
  };
  return {
      .name = "model",
      .keys = {
          {"backend", [&](const Value& value) { options.backend = value.choice(backend_names()); }},
          {"solver", [&](const Value& value) { options.model.method = value.choice(solver_names()); }},
          {"rank", rank},
          {"max_pairs",
           [&](const Value& value) { options.model.max_pairs = value.integer(1, completion::max_pairs); }},
          {"memory", [&](const Value& value) { options.model.memory = memory_bytes(value); }},
          {"gpu_memory", [&](const Value& value) { options.model.gpu_memory = memory_bytes(value); }},
          {"threads", [&](const Value& value) { options.model.threads = value.integer(0, 1024); }}}};
}

Key metrics_keys(daemon::MetricsOptions& metrics) {
  return {.name = "metrics", .keys = {{"max_series", [&](const Value& value) {
                                         metrics.max_series = value.integer(0, 10'000'000);
                                       }}}};
}

}  // namespace

Options parse(std::string_view text, const std::filesystem::path& file) {
  Options options;
  FlowKeys flow_keys(options);
  read_toml(text, file,
            flow_keys.added_to(
                {listen_keys(options), window_keys(options), model_keys(options), alerts_keys(options.alerts),
                 policy_keys(options.alerts.policies), interface_source_keys(options.interface_sources),
                 link_keys(options.alerts.links), measure_keys(), metrics_keys(options.metrics),
                 state_keys(options.state), notify_keys(options.notify), cluster_keys(options.cluster),
                 prometheus_keys(options.prometheus)}));
  flow_keys.finish();
  check_role(options, file);
  return options;
}

Options load(const std::filesystem::path& file) {
  text::File input = text::File::open(file);
  input.decode_text();
  const std::string_view content = input.peek(max_file_bytes + 1);
  if (content.size() > max_file_bytes) {
    throw InputError(file.string(),
                     fmt::format("is over {} MiB, too large for a configuration", max_file_bytes >> 20U));
  }
  return parse(content, file);
}

std::map<std::string, std::optional<kernels::Backend>> backend_names() {
  return {{"auto", std::nullopt}, {"cpu", kernels::Backend::cpu}, {"cuda", kernels::Backend::cuda}};
}

std::map<std::string, kernels::Method> solver_names() {
  return {{"als", kernels::Method::als}, {"tucker", kernels::Method::tucker}, {"sgd", kernels::Method::sgd}};
}

}  // namespace lacuna::config
