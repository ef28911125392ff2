#include "daemon/inputs/prometheus/promql.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

namespace lacuna::daemon::promql {
namespace {

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == ':';
}

std::size_t token_length(std::string_view text) {
  const char first = text.front();
  if (is_name_letter(first)) return std::ranges::find_if_not(text, is_name_letter) - text.begin();
  if (first == '#') return std::min(text.find('\n'), text.size());
  if (first != '"' && first != '\'' && first != '`') return 1;
  std::size_t at = 1;
  while (at < text.size() && text[at] != first) at += text[at] == '\\' && first != '`' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// Names, numbers and signs. Strings and comments are left out, and so are the matchers between { and }.
std::vector<std::string_view> tokens_of(std::string_view query) {
  std::vector<std::string_view> tokens;
  while (!query.empty()) {
    const std::string_view token = query.substr(0, token_length(query));
    query.remove_prefix(token.size());
    const bool is_matcher = !tokens.empty() && tokens.back() == "{" && token != "}";
    if (!is_matcher && token.find_first_of(" \t\r\n#\"'`") != 0) tokens.push_back(token);
  }
  return tokens;
}

bool is_lone_selector(std::string_view query) {
  std::vector<std::string_view> tokens = tokens_of(query);
  const bool has_name = !tokens.empty() && is_name_letter(tokens[0][0]) && std::isdigit(tokens[0][0]) == 0;
  if (has_name) tokens.erase(tokens.begin());
  return tokens.empty() ? has_name : tokens == std::vector<std::string_view>{"{", "}"};
}

}  // namespace

std::string for_bins(std::string query, Duration width) {
  // Prometheus 2 counts a sample at the very start of a range too, and that one belongs to the bin before.
  // The line break ends any comment.
  if (is_lone_selector(query)) return fmt::format("last_over_time({}\n[{}ms])", query, width.count() - 1);
  constexpr std::string_view variable = "$__interval";
  for (std::size_t at = 0; (at = query.find(variable, at)) != std::string::npos;)
    query.replace(at, variable.size(), fmt::format("{}s", width / std::chrono::seconds(1)));
  return query;
}

std::optional<std::string> raw_counter(std::string_view query) {
  constexpr std::array endings{"_total", "_sum", "_bucket", "Octets", "Pkts"};
  std::optional<std::string> counter;
  for (const std::string_view token : tokens_of(query)) {
    // MetricsQL lets a query leave out the range of rate() and increase().
    if (token == "[" || token == "offset" || token == "rate" || token == "irate" || token == "increase")
      return std::nullopt;
    if (!counter && std::ranges::any_of(endings, [&](const char* ending) { return token.ends_with(ending); }))
      counter = token;
  }
  return counter;
}

bool gives_seconds(std::string_view query) {
  const std::vector<std::string_view> tokens = tokens_of(query);
  const auto is_seconds = [](std::string_view token) { return token.find("_seconds") != std::string::npos; };
  const auto is_factor = [](std::string_view token) { return token == "1000" || token == "1e3"; };
  return std::ranges::any_of(tokens, is_seconds) && std::ranges::none_of(tokens, is_factor);
}

}  // namespace lacuna::daemon::promql
