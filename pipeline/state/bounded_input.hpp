// Reads what cereal's binary archives write, without trusting it. cereal's own reader allocates whatever a
// count asks for, and takes any byte for a bool; this one throws cereal::Exception.
#pragma once

#include <algorithm>
#include <bit>
#include <cereal/archives/binary.hpp>
#include <cereal/types/vector.hpp>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace lacuna::pipeline {

static_assert(std::endian::native == std::endian::little);

class BoundedInput : public cereal::InputArchive<BoundedInput, cereal::AllowEmptyClassElision> {
 public:
  explicit BoundedInput(std::string_view bytes) : InputArchive(this), rest_(bytes) {}

  std::size_t bytes_left() const { return rest_.size(); }

  std::string_view take(std::size_t bytes) {
    if (bytes > rest_.size()) throw cereal::Exception("it is cut short");
    return std::exchange(rest_, rest_.substr(bytes)).substr(0, bytes);
  }

  void read(void* target, std::size_t bytes) { take(bytes).copy(static_cast<char*>(target), bytes); }

 private:
  std::string_view rest_;
};

template <class Number>
  requires std::is_arithmetic_v<Number>
void load(BoundedInput& input, Number& number) {
  std::conditional_t<std::is_same_v<Number, bool>, std::uint8_t, Number> stored{};
  input.read(&stored, sizeof stored);
  number = static_cast<Number>(stored);
}

template <class Data>
void load(BoundedInput& input, cereal::BinaryData<Data>& data) {
  input.read(data.data, data.size);
}

template <class Value>
void load(BoundedInput& input, cereal::NameValuePair<Value>& named) {
  input(named.value);
}

template <class Count>
void load(BoundedInput& input, cereal::SizeTag<Count>& count) {
  input(count.size);
  if (count.size > input.bytes_left()) throw cereal::Exception("a list is longer than its data");
}

// It grows as its elements are read, so a false count meets the end of the data and not the allocator.
template <class Element>
void load(BoundedInput& input, std::vector<Element>& list) {
  std::uint64_t count = 0;
  input(cereal::make_size_tag(count));
  list.clear();
  list.reserve(std::min(count, input.bytes_left() / sizeof(Element)));
  while (list.size() < count) input(list.emplace_back());
}

}  // namespace lacuna::pipeline

template <>
struct cereal::traits::detail::get_output_from_input<lacuna::pipeline::BoundedInput> {
  using type = BinaryOutputArchive;
};
