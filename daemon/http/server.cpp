// The only file that includes Asio and Beast, which are slow to compile.
#include "daemon/http/server.hpp"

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

constexpr unsigned http_1_1 = 11;
constexpr std::size_t reader_threads = 2;
// Beast reads no more at once than its buffer has room for.
constexpr std::size_t read_buffer_bytes = std::size_t{64} << 10U;
constexpr Duration accept_retry_pause = std::chrono::milliseconds(100);
// Closing with a refused body unread would reset the connection before the client read our answer, so the
// body is read and discarded for this long.
constexpr Duration linger_time = std::chrono::seconds(2);

// Adds to a total for as long as it lives.
class Reservation {
 public:
  explicit Reservation(std::size_t& total) : total_(total) {}
  ~Reservation() { set(0); }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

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
  http::response<http::string_body> message(static_cast<http::status>(response.status), http_1_1);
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
  const Routes& routes;
  HttpLimits limits;
  std::size_t connections = 0;
  std::size_t body_bytes = 0;
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  asio::thread_pool readers{reader_threads};
  asio::thread_pool writer{1};
  std::jthread thread;

  awaitable<void> accept() {
    asio::steady_timer pause(context);
    for (;;) {
      boost::system::error_code error;
      tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {  // out of descriptors, most likely
        pause.expires_after(accept_retry_pause);
        co_await pause.async_wait(use_awaitable);
      } else if (connections < limits.connections) {
        // A connection that fails or stalls ends with an exception, which concerns no one else.
        asio::co_spawn(context, serve_connection(boost::beast::tcp_stream(std::move(socket))),
                       asio::detached);
      }
    }
  }

  awaitable<void> serve_connection(boost::beast::tcp_stream stream) {
    Reservation connection(connections);
    connection.set(1);
    boost::beast::flat_buffer buffer;
    buffer.reserve(read_buffer_bytes);
    for (bool keep_alive = true; keep_alive;) {
      Parser parser;
      parser.body_limit(limits.body_bytes);
      Response response = co_await answer(stream, buffer, parser);
      keep_alive = parser.is_done() && parser.keep_alive();
      auto message = to_message(std::move(response), parser.get().method() == http::verb::head, keep_alive);
      co_await send(stream, message);
    }
    stream.socket().shutdown(tcp::socket::shutdown_send);
    stream.expires_after(linger_time);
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
          HttpStatus::payload_too_large,
          "the body is over " + std::to_string(limits.body_bytes) + " bytes; send it in parts");
    }
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category() &&
                           error != http::error::end_of_stream && error != http::error::partial_message;
    if (!malformed) throw boost::system::system_error(error);
    co_return error_response(HttpStatus::bad_request, "not an HTTP request: " + error.message());
  }

  awaitable<Response> answer(boost::beast::tcp_stream& stream, boost::beast::flat_buffer& buffer,
                             Parser& parser) {
    std::optional<Response> refusal = co_await read_some(stream, buffer, parser);
    if (refusal) co_return std::move(*refusal);
    Request request = head_of(parser);
    refusal = routes.refusal_of(request);
    if (refusal) co_return std::move(*refusal);

    if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      http::response<http::string_body> go_on(http::status::continue_, http_1_1);
      co_await send(stream, go_on);
    }
    Reservation body(body_bytes);
    while (!parser.is_done()) {
      refusal = co_await read_some(stream, buffer, parser);
      if (refusal) co_return std::move(*refusal);
      body.set(parser.get().body().size());
      if (body_bytes > limits.all_body_bytes)
        co_return error_response(HttpStatus::unavailable, "too many uploads at once");
    }
    request.body = std::move(parser.get().body());
    co_return co_await asio::co_spawn(request.only_reads() ? readers : writer, handle(request),
                                      use_awaitable);
  }

  awaitable<Response> handle(const Request& request) const { co_return routes.handle(request); }
};

HttpServer::HttpServer(const Endpoint& address, const Routes& routes, HttpLimits limits)
    : state_(new State{routes, limits}) {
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

Endpoint HttpServer::address() const {
  const tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  return {endpoint.address().to_string(), endpoint.port()};
}

}  // namespace lacuna::daemon
