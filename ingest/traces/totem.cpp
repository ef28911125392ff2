// TOTEM's XML: TrafficMatrixFile / IntraTM / src / dst, one matrix a file.
#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>
#include <utility>

#include "core/error.hpp"
#include "ingest/text/header.hpp"
#include "ingest/traces/readers.hpp"
#include "ingest/traces/values.hpp"

namespace lacuna::ingest {
namespace {

struct DepthCheck : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& node) override {
    return node.type() != pugi::node_element || std::cmp_less(depth(), text::most_nesting);
  }
};

class TotemReader {
 public:
  TotemReader(text::File& input, const TraceOptions& options, Rows& rows)
      : input_(input), options_(options), rows_(rows) {}

  void read() {
    const auto encoding = input_.decode_text() ? pugi::encoding_utf8 : pugi::encoding_auto;
    text_ = input_.peek(options_.limits.xml_bytes + 1);
    if (text_.size() > options_.limits.xml_bytes) {
      throw InputError(input_.name(), fmt::format("the XML is larger than the limit of {} bytes",
                                                  options_.limits.xml_bytes));
    }
    try {
      pugi::xml_document document;
      if (const auto result = document.load_buffer(text_.data(), text_.size(), pugi::parse_default, encoding);
          !result) {
        move_to(result.offset);
        throw Error(fmt::format("not valid XML: {}", result.description()));
      }
      if (DepthCheck check; !document.traverse(check)) {
        throw Error(fmt::format("the XML is nested deeper than the limit of {} levels", text::most_nesting));
      }
      // More than one where files were joined end to end.
      for (const pugi::xml_node file : document.children()) read_file(file);
    } catch (const Error& error) {
      throw InputError(input_.name(), line_, error.what());
    }
  }

 private:
  // Only forwards, so that lines are counted once.
  void move_to(std::ptrdiff_t offset) {
    const std::size_t target = std::clamp<std::ptrdiff_t>(offset, offset_, std::ssize(text_));
    line_ += std::ranges::count(text_.substr(offset_, target - offset_), '\n');
    offset_ = target;
  }

  Timestamp time_of(pugi::xml_node info) const {
    if (const std::string_view date = text::trim(info.child_value("date")); !date.empty()) {
      return options_.time_parser().parse(date);
    }
    if (const auto time = text::time_in_file_name(input_.name(), options_.timezone)) return *time;
    throw Error(
        "the matrix has no time: it needs <info><date>, or a file name such as TM-2004-03-01-0005.xml");
  }

  void note_step_and_unit(pugi::xml_node info) {
    const std::chrono::seconds duration(info.child("duration").text().as_int());
    if (duration.count() > 0) rows_.stated_step = duration;
    const std::string_view unit = info.child("units")
                                      .find_child_by_attribute("unit", "type", "bandwidth")
                                      .attribute("value")
                                      .as_string();
    if (unit.empty()) return;
    if (!rows_.stated_unit.empty() && unit != rows_.stated_unit) {
      throw Error(fmt::format("the unit is {}, but that of the matrices before it is {}", text::quote(unit),
                              text::quote(rows_.stated_unit)));
    }
    rows_.stated_unit = unit;
  }

  void read_file(pugi::xml_node file) {
    move_to(file.offset_debug());
    const pugi::xml_node matrix = file.child("IntraTM");
    if (std::string_view(file.name()) != "TrafficMatrixFile" || !matrix || matrix.next_sibling("IntraTM")) {
      throw Error("this XML is not a TOTEM traffic matrix: a <TrafficMatrixFile> with one <IntraTM>");
    }
    const Timestamp time = time_of(file.child("info"));
    note_step_and_unit(file.child("info"));
    rows_.add_missing(time, line_);
    ValueReader values({options_.decimal.value_or(text::DecimalMark::point), text::DecimalMark::point},
                       options_);
    for (const pugi::xml_node source : matrix.children("src")) {
      const std::string_view origin = source.attribute("id").as_string();
      for (const pugi::xml_node target : source.children("dst")) {
        move_to(target.offset_debug());
        if (const auto value = values.value(target.child_value(), options_.measure)) {
          rows_.add(time, origin, target.attribute("id").as_string(), options_.measure, {*value}, line_);
        }
      }
    }
  }

  text::File& input_;
  const TraceOptions& options_;
  Rows& rows_;
  std::string_view text_;
  std::size_t offset_ = 0;
  std::size_t line_ = 1;
};

}  // namespace

void read_totem_trace(text::File& input, const TraceContext& context, Rows& rows) {
  TotemReader(input, context.options, rows).read();
}

}  // namespace lacuna::ingest
