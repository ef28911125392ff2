// Checking, comparing and showing UTF-8 text.
#pragma once

#include <string>
#include <string_view>

namespace lacuna::text {

bool is_utf8(std::string_view text);

// Gives the same result for texts that differ only in case, Unicode spelling or invisible characters.
std::string fold_case(std::string_view text);

// Makes a name of what a device or a database gave: it ends at the first NUL or after `most_bytes`, loses its
// padding, and has a question mark for whatever is not printable UTF-8.
std::string as_name(std::string_view bytes, std::size_t most_bytes);

// Prepares a piece of input for a message: in quotes, cut short, and with nothing that a terminal acts on.
std::string quote(std::string_view text);

}  // namespace lacuna::text
