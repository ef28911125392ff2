// The files of assets/, as embed.cmake builds them into the program.
#pragma once

#include <string_view>

namespace lacuna::daemon::page::assets {

extern const std::string_view markup;
extern const std::string_view style;
extern const std::string_view script;
extern const std::string_view style_sha256;  // 32 bytes
extern const std::string_view script_sha256;

}  // namespace lacuna::daemon::page::assets
