// The only file that includes Beast, which is slow to compile.
#include "daemon/http_server.hpp"

#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>

#include <thread>

namespace lacuna::daemon {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using Parser = http::request_parser<http::string_body>;

// Adds to a total for as long as it lives.
class Share {
 public:
  explicit Share(std::size_t& total) : total_(total) {}
  ~Share() { set(0); }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;

  void set(std::size_t amount) { total_ += amount - std::exchange(amount_, amount); }

 private:
  std::size_t& total_;
  std::size_t amount_ = 0;
};

Request head_of(const Parser& parser) {
  const auto& message = parser.get();
  return {.method = message.method_string(),
          .target = message.target(),
          .host = message[http::field::host],
          .origin = message[http::field::origin],
          .authorization = message[http::field::authorization]};
}

http::response<http::string_body> to_message(Response response, bool head_only, bool keep_alive) {
  http::response<http::string_body> message(static_cast<http::status>(response.status), 11);
  message.set(http::field::content_type, response.content_type);
  message.set("X-Content-Type-Options", "nosniff");
  for (const auto& [name, value] : response.headers) message.set(name, value);
  message.keep_alive(keep_alive);
  message.content_length(response.body.size());
  if (!head_only) message.body() = std::move(response.body);
  return message;
}

}  // namespace

// All but the handlers runs on the one thread of `context`, so the totals need no lock.
struct HttpServer::State {
  const Router& router;
  HttpLimits limits;
  std::size_t connections = 0;
  std::size_t body_bytes = 0;
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::thread_pool readers{2};
  asio::thread_pool writer{1};
  std::jthread thread;

  awaitable<void> accept() {
    asio::steady_timer pause(context);
    for (;;) {
      boost::system::error_code error;
      tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {  // out of descriptors, most likely
        pause.expires_after(std::chrono::milliseconds(100));
        co_await pause.async_wait(use_awaitable);
      } else if (connections < limits.connections) {
        // A connection that fails or stalls ends with an exception, which concerns no one else.
        asio::co_spawn(context, converse(boost::beast::tcp_stream(std::move(socket))), asio::detached);
      }
    }
  }

  awaitable<void> converse(boost::beast::tcp_stream stream) {
    Share connection(connections);
    connection.set(1);
    boost::beast::flat_buffer buffer;
    buffer.reserve(std::size_t{64} << 10U);  // Beast reads no more at once than there is room for
    for (bool keep_alive = true; keep_alive;) {
      Parser parser;
      parser.body_limit(limits.body_bytes);
      Response response = co_await answer(stream, buffer, parser);
      keep_alive = parser.is_done() && parser.keep_alive();
      auto message = to_message(std::move(response), parser.get().method() == http::verb::head, keep_alive);
      co_await send(stream, message);
    }
    // Closing with a refused body unread would reset the connection before the client read our answer.
    stream.socket().shutdown(tcp::socket::shutdown_send);
    stream.expires_after(std::chrono::seconds(2));
    for (buffer.clear();;) co_await stream.async_read_some(buffer.prepare(buffer.capacity()), use_awaitable);
  }

  awaitable<void> send(boost::beast::tcp_stream& stream, http::response<http::string_body>& message) const {
    for (http::response_serializer<http::string_body> serializer(message); !serializer.is_done();) {
      stream.expires_after(limits.idle);
      co_await http::async_write_some(stream, serializer, use_awaitable);
    }
  }

  // Reads as much as has arrived. The head of a request gets one idle time in all; its body, one per read.
  awaitable<std::optional<Response>> read_some(boost::beast::tcp_stream& stream,
                                               boost::beast::flat_buffer& buffer, Parser& parser) const {
    boost::system::error_code error;
    stream.expires_after(limits.idle);
    co_await http::async_read_some(stream, buffer, parser, asio::redirect_error(use_awaitable, error));
    if (!error) co_return std::nullopt;
    if (error == http::error::body_limit) {
      co_return error_response(
          Status::payload_too_large,
          "the body is over " + std::to_string(limits.body_bytes) + " bytes; send it in parts");
    }
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category() &&
                           error != http::error::end_of_stream && error != http::error::partial_message;
    if (!malformed) throw boost::system::system_error(error);
    co_return error_response(Status::bad_request, "not an HTTP request: " + error.message());
  }

  awaitable<Response> answer(boost::beast::tcp_stream& stream, boost::beast::flat_buffer& buffer,
                             Parser& parser) {
    std::optional<Response> refusal = co_await read_some(stream, buffer, parser);
    if (refusal) co_return std::move(*refusal);
    Request request = head_of(parser);
    refusal = router.screen(request);
    if (refusal) co_return std::move(*refusal);

    if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      http::response<http::string_body> go_on(http::status::continue_, 11);
      co_await send(stream, go_on);
    }
    Share body(body_bytes);
    while (!parser.is_done()) {
      refusal = co_await read_some(stream, buffer, parser);
      if (refusal) co_return std::move(*refusal);
      body.set(parser.get().body().size());
      if (body_bytes > limits.all_body_bytes)
        co_return error_response(Status::unavailable, "too many uploads at once");
    }
    request.body = std::move(parser.get().body());
    co_return co_await asio::co_spawn(request.only_reads() ? readers : writer, handle(request),
                                      use_awaitable);
  }

  awaitable<Response> handle(const Request& request) const { co_return router.handle(request); }
};

HttpServer::HttpServer(const Address& address, const Router& router, HttpLimits limits)
    : state_(new State{router, limits}) {
  try {
    state_->acceptor = tcp::acceptor(state_->context, {asio::ip::make_address(address.host), address.port});
  } catch (const boost::system::system_error& error) {
    throw Error("cannot listen for HTTP on " + address.text() + ": " + error.code().message());
  }
}

HttpServer::~HttpServer() {
  state_->context.stop();
  if (state_->thread.joinable()) state_->thread.join();
  state_->readers.join();
  state_->writer.join();
}

void HttpServer::start() {
  asio::co_spawn(state_->context, state_->accept(), asio::detached);
  state_->thread = std::jthread([this] { state_->context.run(); });
}

Address HttpServer::address() const {
  const tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  return {endpoint.address().to_string(), endpoint.port()};
}

}  // namespace lacuna::daemon
