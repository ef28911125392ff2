#include "tests/support/client.hpp"

#include <curl/curl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "tests/fuzz/seed.hpp"

namespace lacuna::test {
namespace {

std::size_t keep(char* bytes, std::size_t /*one*/, std::size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, count);
  return count;
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

Reply request(std::uint16_t port, const std::string& method, const std::string& target, std::string_view body,
              const std::vector<std::string>& headers) {
  seed_fuzzer("requests",
              method + '\n' + target + "\n127.0.0.1:9730\n\n\n" + std::string(body.substr(0, 400)));
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  curl_slist* lines = nullptr;
  for (const std::string& header : headers) lines = curl_slist_append(lines, header.c_str());
  Reply reply;
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, ("http://127.0.0.1:" + std::to_string(port) + target).c_str());
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  if (!body.empty()) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
    curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, std::string(body).c_str());
  }
  curl_easy_perform(curl);
  curl_slist_free_all(lines);
  const char* type = nullptr;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
  if (type != nullptr) reply.content_type = type;
  return reply;
}

std::optional<double> sample(std::string_view exposition, std::string_view series) {
  const std::string start = '\n' + std::string(series) + ' ';
  const std::size_t at = exposition.find(start);
  if (at == std::string_view::npos) return std::nullopt;
  return std::stod(std::string(exposition.substr(at + start.size(), 32)));
}

Connection::Connection(std::uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address = loopback(port);
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    throw std::system_error(errno, std::generic_category(), "connect");
  }
}

Connection::~Connection() {
  close(socket_);
}

void Connection::send(std::string_view bytes) const {
  ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string Connection::read_until_closed() const {
  std::string received;
  std::array<char, 4096> part{};
  for (ssize_t count = 0; (count = read(socket_, part.data(), part.size())) > 0;)
    received.append(part.data(), count);
  return received;
}

}  // namespace lacuna::test
