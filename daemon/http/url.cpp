#include "daemon/http/url.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

namespace lacuna::daemon {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string part_of(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  const CurlText owner(text, curl_free);
  return text == nullptr ? "" : text;
}

}  // namespace

std::optional<std::string> host_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const std::string scheme = part_of(parts.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;
  return part_of(parts.get(), CURLUPART_HOST) + ":" + part_of(parts.get(), CURLUPART_PORT);
}

std::optional<std::string> url_decoded(std::string_view text) {
  std::string encoded(text);
  std::ranges::replace(encoded, '+', ' ');
  int length = 0;
  const CurlText decoded(
      curl_easy_unescape(nullptr, encoded.c_str(), static_cast<int>(encoded.size()), &length), curl_free);
  // The library leaves a malformed escape as it is, whereas each good one makes the text two bytes shorter.
  if (!decoded || length != std::ssize(encoded) - 2 * std::ranges::count(encoded, '%')) return std::nullopt;
  return std::string(decoded.get(), length);
}

}  // namespace lacuna::daemon
