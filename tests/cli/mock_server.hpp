#pragma once

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <functional>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace lacuna::test {

// An HTTP server on 127.0.0.1 that answers one request at a time, as the test tells it to.
class MockServer {
 public:
  struct Answer {
    int status = 200;
    std::string body;
    std::string headers;  // each ends in CR LF
  };
  using Handler = std::function<Answer(const std::string& request)>;

  explicit MockServer(Handler handler)
      : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    auto* const general = reinterpret_cast<sockaddr*>(&address);
    if (bind(listener_, general, length) != 0 || listen(listener_, SOMAXCONN) != 0 ||
        getsockname(listener_, general, &length) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot listen on loopback");
    host_ = fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(client))
        serve(client);
    });
  }

  ~MockServer() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;

  const std::string& host() const { return host_; }
  std::string url() const { return "http://" + host_; }

  // Each is whole, with its head and its body.
  std::vector<std::string> requests() const {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  static bool is_whole(const std::string& request) {
    constexpr std::string_view header = "Content-Length:";
    const std::size_t head = request.find("\r\n\r\n");
    const std::size_t length = request.find(header);
    return head != std::string::npos &&
           (length > head || request.size() >= head + 4 + std::stoul(request.substr(length + header.size())));
  }

  void serve(int client) {
    std::string request;
    for (std::array<char, 4096> buffer{}; !is_whole(request);) {
      const ssize_t count = read(client, buffer.data(), buffer.size());
      if (count <= 0) return;
      request.append(buffer.data(), count);
    }
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    const auto [status, body, headers] = handler_(request);
    const std::string text =
        fmt::format("HTTP/1.1 {} \r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}", status,
                    body.size(), headers, body);
    send(client, text.data(), text.size(), MSG_NOSIGNAL);
  }

  Handler handler_;
  int listener_;
  std::string host_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace lacuna::test
