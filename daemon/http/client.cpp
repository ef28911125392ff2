#include "daemon/http/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <new>

namespace lacuna::daemon {
namespace {

constexpr std::chrono::seconds longest_retry_after = std::chrono::hours(1);
// Proxies commonly refuse a request line of more than 8 KiB.
constexpr std::size_t longest_query_string = 4096;
constexpr std::size_t longest_header = 8192;

using CurlHeaders = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

CurlHeaders headers_for(const HttpTarget& target, const char* first) {
  CurlHeaders list(curl_slist_append(nullptr, first), curl_slist_free_all);
  if (!list) throw std::bad_alloc();
  if (!target.token.empty()) curl_slist_append(list.get(), ("Authorization: Bearer " + target.token).c_str());
  for (const std::string& header : target.headers) curl_slist_append(list.get(), header.c_str());
  return list;
}

std::string form_of(const std::vector<std::pair<std::string, std::string>>& parameters) {
  std::string form;
  for (const auto& [name, value] : parameters) {
    const std::unique_ptr<char, decltype(&curl_free)> escaped(
        curl_easy_escape(nullptr, value.c_str(), static_cast<int>(value.size())), curl_free);
    if (!escaped) throw std::bad_alloc();
    form.append(form.empty() ? "" : "&").append(name).append("=").append(escaped.get());
  }
  return form;
}

struct BoundedBody {
  std::size_t most_bytes;
  std::string bytes;
  bool is_too_large = false;
};

std::size_t keep_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
  BoundedBody& body = *static_cast<BoundedBody*>(context);
  body.is_too_large = body.bytes.size() + count > body.most_bytes;
  if (body.is_too_large) return 0;
  body.bytes.append(bytes, count);
  return count;
}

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

bool is_header(std::string_view line) {
  const std::size_t colon = line.find(':');
  const auto is_of_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  return colon != 0 && colon != std::string_view::npos && line.size() <= longest_header &&
         line.find_first_not_of(' ', colon + 1) != std::string_view::npos &&
         std::ranges::all_of(line.substr(0, colon), is_of_name) &&
         std::ranges::all_of(line, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

struct HttpClient::State {
  explicit State(const HttpTarget& target)
      : url(target.url),
        post_headers(headers_for(target, "Content-Type: application/json")),
        get_headers(headers_for(target, "Accept: application/json")) {}

  void set_body(const std::string& body) const {
    curl_easy_setopt(handle.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_easy_setopt(handle.get(), CURLOPT_POSTFIELDS, body.data());
  }

  HttpReply perform(const std::string& address, const CurlHeaders& headers, std::stop_token& stop) {
    CURL* curl = handle.get();
    curl_easy_setopt(curl, CURLOPT_URL, address.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);
    if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
      return {.failure = error[0] != '\0' ? error.data() : curl_easy_strerror(code),
              .timed_out = code == CURLE_OPERATION_TIMEDOUT};
    }
    HttpReply reply;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_off_t wait_seconds = 0;  // the header gives either seconds or a date
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait_seconds);
    reply.retry_after =
        std::clamp(std::chrono::seconds(wait_seconds), std::chrono::seconds::zero(), longest_retry_after);
    if (curl_header* date = nullptr;
        curl_easy_header(curl, "Date", 0, CURLH_HEADER, -1, &date) == CURLHE_OK) {
      if (const std::time_t seconds = curl_getdate(date->value, nullptr); seconds > 0)
        reply.date = Timestamp(std::chrono::seconds(seconds));
    }
    return reply;
  }

  std::string url;
  CurlHeaders post_headers;
  CurlHeaders get_headers;
  std::array<char, CURL_ERROR_SIZE> error{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle{curl_easy_init(), curl_easy_cleanup};
};

HttpClient::HttpClient(const HttpTarget& target) : state_(std::make_unique<State>(target)) {
  CURL* curl = state_->handle.get();
  if (curl == nullptr) throw std::bad_alloc();
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lacuna/" LACUNA_VERSION);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(target.timeout.count()));
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, state_->error.data());
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort);
  if (!target.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, target.ca_file.c_str());
  if (!target.certificate.empty()) curl_easy_setopt(curl, CURLOPT_SSLCERT, target.certificate.c_str());
  if (!target.key.empty()) curl_easy_setopt(curl, CURLOPT_SSLKEY, target.key.c_str());
  if (!target.user.empty()) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, target.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, target.password.c_str());
  }
}

HttpClient::~HttpClient() = default;

PostResult HttpClient::post(const std::string& body, std::stop_token stop) {
  curl_easy_setopt(state_->handle.get(), CURLOPT_WRITEFUNCTION, discard);
  state_->set_body(body);
  const HttpReply reply = state_->perform(state_->url, state_->post_headers, stop);
  if (reply.status == 0) return {PostResult::Kind::try_again, reply.failure};
  if (reply.status / 100 == 2) return {};
  return {is_final(reply.status) ? PostResult::Kind::refused : PostResult::Kind::try_again,
          "it answered " + std::to_string(reply.status), reply.retry_after};
}

HttpReply HttpClient::get(const std::vector<std::pair<std::string, std::string>>& parameters,
                          std::size_t most_bytes, std::stop_token stop) {
  CURL* curl = state_->handle.get();
  BoundedBody body{most_bytes};
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  const std::string form = form_of(parameters);
  const bool fits_in_url = form.size() <= longest_query_string;
  if (fits_in_url) {
    curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  } else {
    state_->set_body(form);
  }
  HttpReply reply =
      state_->perform(fits_in_url ? state_->url + '?' + form : state_->url, state_->get_headers, stop);
  reply.is_too_large = body.is_too_large;
  if (reply.status != 0) reply.body = std::move(body.bytes);
  return reply;
}

}  // namespace lacuna::daemon
