#include "cli/trace_flags.hpp"

#include <utility>
#include <vector>

namespace lacuna::cli {
namespace {

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <class Value, class Target>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Target& target,
                        const Choices<Value>& choices, const std::string& help) {
  std::string words;
  for (const auto& [word, value] : choices) words += (words.empty() ? "" : "|") + word;
  const auto read = [=, &target](const std::string& text) {
    for (const auto& [word, value] : choices) {
      if (text == word) return void(target = value);
    }
    throw CLI::ValidationError(name, "'" + text + "' is none of " + words);
  };
  return command.add_option_function<std::string>(name, read, help)->type_name(words);
}

}  // namespace

void add_trace_flags(CLI::App& command, ingest::TraceOptions& options) {
  using ingest::Duplicates;
  using text::DateOrder;
  using text::DecimalMark;
  const auto add_text = [&](const char* name, auto& target, const char* type, const char* help) {
    return command.add_option(name, target, help)->type_name(type)->allow_extra_args(false);
  };
  const std::vector flags{
      add_text("--time-column", options.time_column, "NAME", "The column or key that holds the time"),
      add_text("--origin-column", options.origin_column, "NAME", "The one that holds the origin"),
      add_text("--destination-column", options.destination_column, "NAME",
               "The one that holds the destination"),
      add_text("--value-column", options.value_column, "NAME", "The one that holds the value"),
      add_text("--pair-separator", options.pair_separator, "TEXT",
               "What parts origin and destination in a column's name"),
      add_text("--nodes", options.nodes, "A,B,...", "The nodes of flattened matrices, in their order")
          ->delimiter(','),
      add_time(command, "--start", options.start,
               "The time of the first of flattened matrices that carry none"),
      add_text("--encoding", options.encoding, "NAME", "Of text that is not UTF-8, such as windows-1252"),
      add_choice<char>(command, "--delimiter", options.delimiter,
                       {{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"bar", '|'}, {"space", ' '}},
                       "What parts the fields"),
      add_choice<DecimalMark>(command, "--decimal", options.decimal,
                              {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
                              "The decimal mark; the other one then parts thousands"),
      add_choice<DateOrder>(command, "--date-order", options.date_order,
                            {{"day-first", DateOrder::day_first}, {"month-first", DateOrder::month_first}},
                            "How to read 01/02/2025"),
      add_text("--missing", options.missing, "TEXT",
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

}  // namespace lacuna::cli
