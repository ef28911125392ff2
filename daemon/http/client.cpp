#include "daemon/http/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <new>

namespace lacuna::daemon {
namespace {

constexpr std::chrono::seconds longest_retry_after = std::chrono::hours(1);

std::size_t discard(char* /*bytes*/, std::size_t /*one*/, std::size_t count, void* /*context*/) {
  return count;
}

int should_abort(void* stop, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                 curl_off_t /*sent*/) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

// Only these say that the message itself is at fault. A wrong token or path can be put right, and is waited
// for.
bool is_final(long status) {
  return status == 400 || status == 413 || status == 422;
}

}  // namespace

struct HttpClient::State {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers{
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl_easy_init(), curl_easy_cleanup};
};

HttpClient::HttpClient(const HttpTarget& target) : state_(std::make_unique<State>()) {
  CURL* curl = state_->handle.get();
  if (curl == nullptr || !state_->headers) throw std::bad_alloc();
  if (!target.token.empty())
    curl_slist_append(state_->headers.get(), ("Authorization: Bearer " + target.token).c_str());
  curl_easy_setopt(curl, CURLOPT_URL, target.url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, state_->headers.get());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lacuna/" LACUNA_VERSION);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(target.timeout.count()));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, state_->error.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort);
  if (!target.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, target.ca_file.c_str());
  if (!target.certificate.empty()) curl_easy_setopt(curl, CURLOPT_SSLCERT, target.certificate.c_str());
  if (!target.key.empty()) curl_easy_setopt(curl, CURLOPT_SSLKEY, target.key.c_str());
}

HttpClient::~HttpClient() = default;

PostResult HttpClient::post(const std::string& body, std::stop_token stop) {
  CURL* curl = state_->handle.get();
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    return {PostResult::Kind::try_again,
            state_->error[0] != '\0' ? state_->error.data() : curl_easy_strerror(code)};
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return {};
  curl_off_t wait_seconds = 0;  // the header gives either seconds or a date
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait_seconds);
  return {is_final(status) ? PostResult::Kind::refused : PostResult::Kind::try_again,
          "it answered " + std::to_string(status),
          std::clamp(std::chrono::seconds(wait_seconds), std::chrono::seconds::zero(), longest_retry_after)};
}

}  // namespace lacuna::daemon
