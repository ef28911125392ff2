#include "ingest/text/json_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "ingest/text/csv_reader.hpp"

namespace lacuna::text {
namespace {

namespace json = boost::json;

constexpr std::string_view white_space = " \t\r\n";
// A nested value's key is cut to this length, since it is repeated for each.
constexpr std::size_t most_path_bytes = 128;

// Lays the keys and values of the outermost object end to end.
struct Flattener {
  static constexpr std::size_t max_object_size = most_fields;
  static constexpr std::size_t max_array_size = SIZE_MAX;  // the limit on the whole object bounds these three
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;
  using Text = json::string_view;
  using Code = json::error_code;

  explicit Flattener(Nesting nesting) : keeps_nested(nesting == Nesting::flattened) {}

  bool keeps_nested;
  std::string text;
  std::vector<std::size_t> ends;  // of key, value, key, value
  std::size_t depth = 0;
  // Where nested values are kept: the latest key, after those of the objects around it.
  std::string path;
  std::vector<std::size_t> outer_path_bytes;
  bool in_key = false;

  bool append(Text part) {
    if (keeps_nested && ends.size() % 2 == 0) {
      text.append(path, 0, most_path_bytes);
      ends.push_back(text.size());
    }
    if (keeps_nested || depth == 1) text.append(part.data(), part.size());
    return true;
  }
  bool finish(Text part) {
    append(part);
    if (keeps_nested || depth == 1) ends.push_back(text.size());
    return true;
  }
  bool name(Text part, bool is_last) {
    if (!keeps_nested) return is_last ? finish(part) : append(part);
    if (!std::exchange(in_key, !is_last)) {
      path.resize(outer_path_bytes.back());
      if (!path.empty()) path += '.';
    }
    path.append(part.data(), part.size());
    return true;
  }
  bool enter(Text stand_in) {
    if (keeps_nested) {
      outer_path_bytes.push_back(path.size());
    } else {
      finish(stand_in);
    }
    ++depth;
    return true;
  }
  bool leave() {
    if (keeps_nested) {
      path.resize(outer_path_bytes.back());
      outer_path_bytes.pop_back();
    }
    --depth;
    return true;
  }

  bool on_document_begin(Code&) {
    text.clear();
    ends.clear();
    return true;
  }
  static bool on_document_end(Code&) { return true; }
  bool on_object_begin(Code&) { return enter("{...}"); }
  bool on_object_end(std::size_t, Code&) { return leave(); }
  bool on_array_begin(Code&) { return enter("[...]"); }
  bool on_array_end(std::size_t, Code&) { return leave(); }
  bool on_key_part(Text part, std::size_t, Code&) { return name(part, false); }
  bool on_key(Text part, std::size_t, Code&) { return name(part, true); }
  bool on_string_part(Text part, std::size_t, Code&) { return append(part); }
  bool on_string(Text part, std::size_t, Code&) { return finish(part); }
  bool on_number_part(Text part, Code&) { return append(part); }
  bool on_int64(std::int64_t, Text part, Code&) { return finish(part); }
  bool on_uint64(std::uint64_t, Text part, Code&) { return finish(part); }
  bool on_double(double, Text part, Code&) { return finish(part); }
  bool on_bool(bool value, Code&) { return finish(value ? "true" : "false"); }
  bool on_null(Code&) { return finish(""); }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }
};

json::parse_options parse_options() {
  json::parse_options options;
  options.max_depth = most_nesting;
  options.allow_trailing_commas = true;
  return options;
}

}  // namespace

bool looks_like_json(std::string_view head) {
  while (head.starts_with("//")) head.remove_prefix(std::min(head.find('\n'), head.size() - 1) + 1);
  std::size_t first = head.find_first_not_of(white_space);
  if (first != std::string_view::npos && head[first] == '[') {
    first = head.find_first_not_of(white_space, first + 1);
    if (first != std::string_view::npos && (head[first] == '[' || head[first] == ']')) return true;
  }
  return first != std::string_view::npos && head[first] == '{';
}

struct JsonReader::State {
  State(File& source, Nesting nesting) : input(source), parser(parse_options(), nesting) {}

  // Passes over {"wrapper":[ if that comes next.
  bool unwrap() {
    if (wrapper.empty() || in_array) return false;
    constexpr std::size_t head_bytes = 256;
    const std::string_view head = input.peek(head_bytes).substr(0, head_bytes);
    const std::string_view opening = head.substr(0, head.find('[') + 1);
    std::string letters(opening);
    std::erase_if(letters, [](char letter) { return white_space.find(letter) != std::string_view::npos; });
    if (letters != fmt::format("{{\"{}\":[", wrapper)) return false;
    pass(opening);
    return in_array = in_wrapper = true;
  }

  [[noreturn]] void fail(std::string_view cause) const { throw InputError(input.name(), line, cause); }

  void pass(std::string_view bytes) {
    next_line += std::ranges::count(bytes, '\n');
    input.consume(bytes.size());
  }

  // The punctuation around the objects is ours to read, so that an array of any length can stream.
  bool find_object() {
    bool in_comment = false;
    for (std::string_view ahead; !(ahead = input.peek()).empty(); pass(ahead.substr(0, 1))) {
      line = next_line;
      const char letter = ahead.front();
      in_comment = letter != '\n' && (in_comment || letter == '/');
      if (in_comment) continue;
      if (letter == '{') return true;
      if (letter == (in_array ? ']' : '[')) {
        in_array = !in_array;
      } else if (letter == '}' && in_wrapper && !in_array) {
        in_wrapper = false;
      } else if (letter != ',' && white_space.find(letter) == std::string_view::npos) {
        fail("expected a JSON object, found " + quote(ahead.substr(0, ahead.find('\n'))));
      }
    }
    if (in_array) fail("the JSON array never closes");
    return false;
  }

  void parse_object() {
    parser.reset();
    for (std::size_t bytes = 0; !parser.done();) {
      const std::string_view ahead = input.peek();
      if (ahead.empty()) fail("the JSON object never closes");
      json::error_code error;
      const std::size_t used = parser.write_some(true, ahead.data(), ahead.size(), error);
      if (error == json::error::too_deep) {
        fail(fmt::format("the JSON is nested deeper than the limit of {} levels", most_nesting));
      }
      if (error) {
        const std::string_view rest = ahead.substr(used);
        fail(fmt::format("not valid JSON in UTF-8: {} at {}", error.message(),
                         quote(rest.substr(0, rest.find('\n')))));
      }
      pass(ahead.substr(0, used));
      if (parser.handler().ends.size() > 2 * most_fields)
        fail(fmt::format("more than the limit of {} fields", most_fields));
      if (bytes += used; bytes > most_record_bytes) {
        fail(fmt::format("the object is longer than the limit of {} MiB", most_record_bytes >> 20U));
      }
    }
  }

  File& input;
  json::basic_parser<Flattener> parser;
  std::vector<std::string_view> keys;
  std::vector<std::string_view> fields;
  std::size_t line = 1;
  std::size_t next_line = 1;
  bool in_array = false;
  std::string wrapper;
  bool in_wrapper = false;
};

JsonReader::JsonReader(File& input, Nesting nesting, std::string_view wrapper)
    : state_(std::make_unique<State>(input, nesting)) {
  state_->wrapper = wrapper;
  input.decode_text();
}

JsonReader::~JsonReader() = default;

bool JsonReader::next() {
  State& state = *state_;
  do {
    if (!state.find_object()) return false;
  } while (state.unwrap());
  state.parse_object();
  state.keys.clear();
  state.fields.clear();
  const Flattener& flat = state.parser.handler();
  std::size_t begin = 0;
  for (const std::size_t end : flat.ends) {
    auto& row = state.keys.size() == state.fields.size() ? state.keys : state.fields;
    row.emplace_back(flat.text.data() + begin, end - begin);
    begin = end;
  }
  return true;
}

std::span<const std::string_view> JsonReader::keys() const {
  return state_->keys;
}

std::span<const std::string_view> JsonReader::fields() const {
  return state_->fields;
}

std::size_t JsonReader::line() const {
  return state_->line;
}

void JsonReader::fail(std::string_view cause) const {
  state_->fail(cause);
}

}  // namespace lacuna::text
