// A rule that makes a node of each interface whose description it matches.
#pragma once

#include <regex.h>

#include <memory>
#include <optional>
#include <string>

namespace lacuna::mapping {

class DescriptionPattern {
 public:
  // `expression` is a POSIX extended one, and case does not matter. In `node`, $1 to $9 stand for its groups.
  // Throws Error, with the cause.
  DescriptionPattern(std::string expression, std::string node);

  std::optional<std::string> node_of(const std::string& description) const;

  const std::string& expression() const { return expression_; }
  const std::string& node() const { return node_; }

 private:
  std::string expression_;
  std::string node_;
  std::shared_ptr<regex_t> compiled_;
};

}  // namespace lacuna::mapping
