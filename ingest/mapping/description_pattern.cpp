#include "ingest/mapping/description_pattern.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "core/error.hpp"
#include "ingest/mapping/rules.hpp"
#include "ingest/text/unicode.hpp"

namespace lacuna::mapping {
namespace {

constexpr std::size_t most_pattern_groups = 9;

// The number of the group that the text names at this place, or 0.
std::size_t group_at(const std::string& text, std::size_t place) {
  return text[place] == '$' && text[place + 1] >= '1' && text[place + 1] <= '9' ? text[place + 1] - '0' : 0;
}

}  // namespace

DescriptionPattern::DescriptionPattern(std::string expression, std::string node)
    : expression_(std::move(expression)), node_(std::move(node)) {
  if (expression_.size() > most_name_bytes)
    throw Error(fmt::format("the expression is over the limit of {} bytes", most_name_bytes));
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), expression_.c_str(), REG_EXTENDED | REG_ICASE); error != 0) {
    std::array<char, most_name_bytes> cause{};
    regerror(error, compiled.get(), cause.data(), cause.size());
    throw Error(
        fmt::format("{} is no POSIX extended expression: {}", text::quote(expression_), cause.data()));
  }
  compiled_.reset(compiled.release(), [](regex_t* own) {
    regfree(own);
    std::default_delete<regex_t>()(own);
  });
  for (std::size_t place = 0; place < node_.size(); ++place) {
    if (group_at(node_, place) > compiled_->re_nsub)
      throw Error(fmt::format("the expression has no group {}; put the node's name in round brackets",
                              group_at(node_, place)));
  }
}

std::optional<std::string> DescriptionPattern::node_of(const std::string& description) const {
  std::array<regmatch_t, most_pattern_groups + 1> groups{};
  if (regexec(compiled_.get(), description.c_str(), groups.size(), groups.data(), 0) != 0)
    return std::nullopt;
  std::string name;
  for (std::size_t place = 0; place < node_.size(); ++place) {
    const std::size_t group = group_at(node_, place);
    if (group == 0) {
      name += node_[place];
      continue;
    }
    const auto [first, end] = groups.at(group);
    if (first >= 0) name += description.substr(first, end - first);
    ++place;
  }
  name = text::as_name(name, most_name_bytes);
  return name.empty() || name == any_node_name ? std::nullopt : std::optional(name);
}

}  // namespace lacuna::mapping
