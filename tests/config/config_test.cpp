#include "config/config.hpp"

#include <gmock/gmock.h>

#include "core/error.hpp"
#include "tests/fuzz/seed.hpp"
#include "tests/support/support.hpp"

namespace lacuna::config {
namespace {

using namespace std::literals;
using testing::StartsWith;

std::string complaint(std::string_view text) {
  try {
    parse(test::seed_fuzzer("configuration", text), "lacuna.toml");
    return "accepted";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Config, NeedsNoKey) {
  const daemon::Options options = parse("", "lacuna.toml");
  EXPECT_EQ(options.http.text(), "127.0.0.1:9730");
  EXPECT_EQ(options.model.window, 7 * 24h);
  EXPECT_EQ(options.backend, std::nullopt);
}

TEST(Config, ReadsTheModelsKeys) {
  const daemon::Options options = parse(R"(
    listen.http = "[::1]:8000"
    window = { bin = "5m", length = "14d", lateness = "30s" }
    model = { backend = "cuda", solver = "als", rank = 12, max_pairs = 500, threads = 3 }
    alerts = { sensitivity = 2, min_rate = 1.5e6, min_packet_rate = 100 }
    metrics.max_series = 600)",
                                        "lacuna.toml");
  EXPECT_EQ(options.http.text(), "[::1]:8000");
  EXPECT_EQ(options.bin, 5min);
  EXPECT_EQ(options.model.window, 14 * 24h);
  EXPECT_EQ(options.lateness, 30s);
  EXPECT_EQ(options.backend, kernels::Backend::cuda);
  EXPECT_EQ(options.model.rank, 12U);
  EXPECT_EQ(options.model.max_pairs, 500U);
  EXPECT_EQ(options.model.threads, 3U);
  EXPECT_EQ(options.alerts.sensitivity, 2);
  EXPECT_EQ(options.alerts.min_rate, 1.5e6);
  EXPECT_EQ(options.alerts.min_packet_rate, 100);
  EXPECT_EQ(options.metrics.max_series, 600U);
}

TEST(Config, SuggestsTheNearestKey) {
  EXPECT_EQ(complaint("[window]\nlenght = \"7d\""),
            "lacuna.toml:2: unknown key 'window.lenght'; did you mean 'window.length'?");
  EXPECT_EQ(complaint("\n\n[Alert]"), "lacuna.toml:3: unknown key 'Alert'; did you mean 'alerts'?");
  EXPECT_EQ(complaint("[model]\nsensitivity = 2"),
            "lacuna.toml:2: unknown key 'model.sensitivity'; did you mean 'alerts.sensitivity'?");
}

TEST(Config, SaysWhatAValueMustBe) {
  EXPECT_EQ(complaint("[window]\nbin = 60"),
            R"(lacuna.toml:2: window.bin must be a duration from "1s" to "1d", not 60)");
  EXPECT_EQ(complaint("model.backend = 'gpu'"),
            R"(lacuna.toml:1: model.backend must be one of "auto", "cpu", "cuda", not "gpu")");
  EXPECT_EQ(complaint("model.rank = 65"),
            "lacuna.toml:1: model.rank must be a whole number from 0 to 64, not 65");
  EXPECT_THAT(complaint("alerts.sensitivity = nan"),
              StartsWith("lacuna.toml:1: alerts.sensitivity must be a number"));
  EXPECT_THAT(complaint("alerts.min_rate = -1"),
              StartsWith("lacuna.toml:1: alerts.min_rate must be a number"));
  EXPECT_THAT(complaint("listen.http = '9730'"),
              StartsWith("lacuna.toml:1: listen.http must be an address and a port"));
  EXPECT_EQ(complaint(R"(state.directory = "a\u0000b")"),
            "lacuna.toml:1: state.directory must not hold a null character");
  EXPECT_THAT(complaint("window = 5"), StartsWith("lacuna.toml:1: window must be a table"));
  EXPECT_THAT(complaint("[window]\nbin = '1h'\nlength = '2h'"),
              StartsWith("lacuna.toml:1: window would hold 2 bins"));
}

TEST(Config, CountsTheDotsOfKeysAndNoOthers) {
  const std::string dots(100, '.');
  const std::string rest = "# it's " + dots + "\nstate.directory = \"\\\"" + dots +
                           "\"\nlink = [{between = ['''\n" + dots + "'''', '']}]\n";
  EXPECT_THAT(complaint(rest), StartsWith("lacuna.toml:4: link.between must be a name"));
  EXPECT_EQ(complaint(rest + dots), "lacuna.toml:5: a key has more than the limit of 32 parts");
}

TEST(Config, ReadsATokenAsWindowsSavesIt) {
  const test::ScratchFolder folder;
  for (const std::string_view saved :
       {"ab1\n"sv, "\xEF\xBB\xBF\x61\x62\x31\r\n"sv, "\xFF\xFE\x61\0\x62\0\x31\0\r\0\n\0"sv}) {
    folder.write("token", saved);
    EXPECT_EQ(parse("listen.token_file = 'token'", folder / "lacuna.toml").access.token, "ab1");
  }
  folder.write("token", "two words");
  EXPECT_THROW(parse("listen.token_file = 'token'", folder / "lacuna.toml"), InputError);
}

TEST(Config, NamesTheLineOfBadSyntax) {
  EXPECT_THAT(complaint("[window]\nbin = 5m"), StartsWith("lacuna.toml:2: "));
}

TEST(Config, ReadsMemoryBudgetsWithTheirUnits) {
  const auto model = [](const std::string& text) { return parse("[model]\n" + text, "lacuna.toml").model; };
  EXPECT_EQ(model("memory = '1.5 GiB'").memory, 3U << 29U);
  EXPECT_EQ(model("gpu_memory = '500MB'").gpu_memory, 500'000'000);
  EXPECT_EQ(model("memory = 'Auto'").memory, std::nullopt);
  for (const char* wrong : {"memory = 8", "memory = '8'", "memory = '1 MiB'", "memory = '8 Gbit/s'"})
    EXPECT_THROW(model(wrong), InputError) << wrong;
}

TEST(Config, AFormerNameBelongsToOneNode) {
  const std::string renamed = "[[node]]\nname = 'new'\nformer_names = ['old']\n";
  EXPECT_EQ(parse(renamed, "lacuna.toml").new_names.at("old"), "new");
  EXPECT_THROW(parse(renamed + "[[node]]\nname = 'old'", "lacuna.toml"), InputError);
  EXPECT_THROW(parse("[[node]]\nname = 'old'\n" + renamed, "lacuna.toml"), InputError);
}

}  // namespace
}  // namespace lacuna::config
