// The only file that includes Asio and Beast, which are slow to compile.
#include "daemon/http/server.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>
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

#include <algorithm>
#include <set>
#include <thread>

namespace lacuna::daemon {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using Parser = http::request_parser<http::string_body>;

constexpr unsigned http_1_1 = 11;
constexpr std::size_t reader_threads = 2;
// Beast reads no more at once than its buffer has room for.
constexpr std::size_t read_buffer_bytes = std::size_t{64} << 10U;
constexpr Duration accept_retry_pause = std::chrono::milliseconds(100);
// Closing with a refused body unread would reset the connection before the client read our answer, so the
// body is read and discarded for this long.
constexpr Duration linger_time = std::chrono::seconds(2);
// A client that has left looks like one that has only finished sending, as netcat does. So a request counts
// as abandoned only if it has also waited this long.
constexpr Duration abandonment_time = std::chrono::seconds(1);
constexpr Duration warning_interval = std::chrono::minutes(1);

// Adds to a total for as long as it lives.
class Reservation {
 public:
  explicit Reservation(std::atomic<std::size_t>& total) : total_(total) {}
  ~Reservation() { set(0); }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  void set(std::size_t amount) { total_ += amount - std::exchange(amount_, amount); }

 private:
  std::atomic<std::size_t>& total_;
  std::size_t amount_ = 0;
};

// The threads of one lane.
struct Workers {
  asio::thread_pool threads;
  std::size_t most_waiting;
  std::atomic<std::size_t> waiting = 0;
};

// One connection. It is in `all` until it is closed.
class Client {
 public:
  Client(tcp::socket socket, std::set<Client*>& all, const HttpLimits& limits)
      : stream_(std::move(socket)), all_(all), limits_(limits) {
    buffer_.reserve(read_buffer_bytes);
    all_.insert(this);
    allow(limits_.patience);
  }
  ~Client() { all_.erase(this); }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // The connection, set to fail at the deadline.
  boost::beast::tcp_stream& stream() {
    stream_.expires_at(deadline_);
    return stream_;
  }
  boost::beast::flat_buffer& buffer() { return buffer_; }

  Clock::time_point deadline() const { return deadline_; }
  void allow(Duration time) { deadline_ = Clock::now() + time; }
  void credit(std::size_t bytes) {
    const std::chrono::microseconds won(bytes * std::micro::den / limits_.least_bytes_per_second);
    deadline_ = std::min<Clock::time_point>(deadline_ + won, Clock::now() + limits_.patience);
  }
  // While it is the client that waits for us, it has no deadline.
  void excuse() { deadline_ = Clock::time_point::max(); }

  void close() {
    all_.erase(this);
    stream_.close();
  }

 private:
  boost::beast::tcp_stream stream_;
  boost::beast::flat_buffer buffer_;
  std::set<Client*>& all_;
  const HttpLimits& limits_;
  Clock::time_point deadline_;
};

bool has_hung_up(int socket) {
  pollfd watched{socket, POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

Request head_of(const Parser& parser, const Endpoint& listener) {
  const auto& message = parser.get();
  return {.method = message.method_string(),
          .target = message.target(),
          .host = message[http::field::host],
          .origin = message[http::field::origin],
          .authorization = message[http::field::authorization],
          .listener = listener,
          // A page's script can add the first of these, but cannot keep its browser from adding the second.
          .is_scrape = message.count("X-Prometheus-Scrape-Timeout-Seconds") > 0 &&
                       !boost::beast::iequals(message[http::field::connection], "keep-alive")};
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

// All but run() is on the one thread of `context`.
struct HttpServer::State {
  const Routes& routes;
  HttpLimits limits;
  Endpoint address;
  HttpDrops drops;
  Clock::time_point next_warning;
  std::set<Client*> clients;
  std::atomic<std::size_t> body_bytes = 0;
  std::atomic<std::size_t> answer_bytes = 0;
  // Before the context, since the coroutines that it destroys give up their places in them.
  Workers scrapers{asio::thread_pool(1), limits.waiting_reads};
  Workers readers{asio::thread_pool(reader_threads), limits.waiting_reads};
  Workers writer{asio::thread_pool(1), limits.waiting_changes};
  asio::io_context context{1};
  tcp::acceptor acceptor{context};
  std::jthread thread;

  void count_drop(std::atomic<std::uint64_t>& counter, std::string_view cause) {
    ++counter;
    if (Clock::now() < next_warning) return;
    next_warning = Clock::now() + warning_interval;
    spdlog::warn("HTTP requests are being dropped: {}", cause);
  }

  Response refuse_as_busy(std::string_view cause) {
    count_drop(drops.busy, cause);
    return error_response(HttpStatus::unavailable, cause);
  }

  // At the limit, the client that is nearest to its deadline goes, so slow ones cannot lock others out.
  bool make_room() {
    if (clients.size() < limits.connections) return true;
    count_drop(drops.displaced, "there are too many connections");
    Client* slowest = std::ranges::min(clients, {}, &Client::deadline);
    if (slowest->deadline() == Clock::time_point::max()) return false;
    slowest->close();
    return true;
  }

  awaitable<void> accept() {
    asio::steady_timer pause(context);
    for (;;) {
      boost::system::error_code error;
      tcp::socket socket = co_await acceptor.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {  // out of descriptors, most likely
        pause.expires_after(accept_retry_pause);
        co_await pause.async_wait(use_awaitable);
      } else if (make_room()) {
        // A connection that fails or stalls ends with an exception, which concerns no one else.
        asio::co_spawn(context, serve(std::make_unique<Client>(std::move(socket), clients, limits)),
                       asio::detached);
      }
    }
  }

  awaitable<void> serve(std::unique_ptr<Client> client) {
    for (bool keep_alive = true; keep_alive;) {
      Parser parser;
      parser.body_limit(limits.body_bytes);
      Response response = co_await answer(*client, parser);
      Reservation held(answer_bytes);
      held.set(response.body.size());
      keep_alive = parser.is_done() && parser.keep_alive();
      auto message = to_message(std::move(response), parser.get().method() == http::verb::head, keep_alive);
      co_await send(*client, message);
    }
    client->allow(linger_time);
    boost::beast::tcp_stream& stream = client->stream();
    stream.socket().shutdown(tcp::socket::shutdown_send);
    boost::beast::flat_buffer& buffer = client->buffer();
    for (buffer.clear();;) co_await stream.async_read_some(buffer.prepare(buffer.capacity()), use_awaitable);
  }

  awaitable<void> send(Client& client, http::response<http::string_body>& message) {
    client.allow(limits.patience);
    for (http::response_serializer<http::string_body> serializer(message); !serializer.is_done();) {
      boost::system::error_code error;
      const std::size_t bytes = co_await http::async_write_some(client.stream(), serializer,
                                                                asio::redirect_error(use_awaitable, error));
      if (error == boost::beast::error::timeout) count_drop(drops.too_slow, "a client reads too slowly");
      if (error) throw boost::system::system_error(error);
      client.credit(bytes);
    }
  }

  // Reads a request's whole head, or as much of its body as has arrived. Returns a refusal, if there is one.
  awaitable<std::optional<Response>> read_some(Client& client, Parser& parser) {
    boost::system::error_code error;
    const std::size_t bytes = co_await http::async_read_some(client.stream(), client.buffer(), parser,
                                                             asio::redirect_error(use_awaitable, error));
    client.credit(bytes);
    if (!error) co_return std::nullopt;
    if (error == http::error::body_limit) {
      co_return error_response(
          HttpStatus::payload_too_large,
          "the body is over " + std::to_string(limits.body_bytes) + " bytes; send it in parts");
    }
    if (error == boost::beast::error::timeout && parser.got_some())
      count_drop(drops.too_slow, "a client sends too slowly");
    const bool malformed = error.category() == make_error_code(http::error::bad_method).category() &&
                           error != http::error::end_of_stream && error != http::error::partial_message;
    if (!malformed) throw boost::system::system_error(error);
    co_return error_response(HttpStatus::bad_request, "not an HTTP request: " + error.message());
  }

  awaitable<Response> answer(Client& client, Parser& parser) {
    client.allow(limits.patience);
    std::optional<Response> refusal = co_await read_some(client, parser);
    if (refusal) co_return std::move(*refusal);
    Request request = head_of(parser, address);
    std::variant<Lane, Response> admission = routes.admit(request);
    if (auto* refused = std::get_if<Response>(&admission)) co_return std::move(*refused);

    if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      http::response<http::string_body> go_on(http::status::continue_, http_1_1);
      co_await send(client, go_on);
    }
    Reservation body(body_bytes);
    for (client.allow(limits.patience); !parser.is_done();) {
      refusal = co_await read_some(client, parser);
      if (refusal) co_return std::move(*refusal);
      body.set(parser.get().body().size());
      if (body_bytes > limits.all_body_bytes) co_return refuse_as_busy("too many uploads at once");
    }
    request.body = std::move(parser.get().body());
    co_return co_await take_turn(client, request, std::get<Lane>(admission));
  }

  awaitable<Response> take_turn(Client& client, const Request& request, Lane lane) {
    if (lane == Lane::immediate) co_return routes.handle(request);
    Workers& workers = lane == Lane::scrape ? scrapers : (lane == Lane::read ? readers : writer);
    if (workers.waiting >= workers.most_waiting) co_return refuse_as_busy("too many requests are waiting");
    Reservation place(workers.waiting);
    place.set(1);
    const int socket = client.stream().socket().native_handle();
    client.excuse();
    std::optional<Response> response =
        co_await asio::co_spawn(workers.threads, run(request, lane, socket, Clock::now()), use_awaitable);
    if (response) co_return std::move(*response);
    co_return refuse_as_busy("too many answers are waiting to be read");
  }

  // On the lane's thread. Empty if there is no room for the answer. A change is made even if its client has
  // left.
  awaitable<std::optional<Response>> run(const Request& request, Lane lane, int socket,
                                         Clock::time_point queued) {
    if (lane != Lane::change &&
        (context.stopped() || (Clock::now() - queued > abandonment_time && has_hung_up(socket)))) {
      ++drops.abandoned;
      throw boost::system::system_error(asio::error::connection_aborted);
    }
    if (lane == Lane::read && answer_bytes > limits.all_answer_bytes) co_return std::nullopt;
    co_return routes.handle(request);
  }
};

HttpServer::HttpServer(const Endpoint& address, const Routes& routes, HttpLimits limits)
    : state_(new State{routes, limits}) {
  try {
    state_->acceptor = tcp::acceptor(state_->context, {asio::ip::make_address(address.host), address.port});
    state_->address = {state_->acceptor.local_endpoint().address().to_string(),
                       state_->acceptor.local_endpoint().port()};
  } catch (const boost::system::system_error& error) {
    throw Error("cannot listen for HTTP on " + address.text() + ": " + error.code().message());
  }
}

HttpServer::~HttpServer() {
  state_->context.stop();
  if (state_->thread.joinable()) state_->thread.join();
  for (Workers* workers : {&state_->scrapers, &state_->readers, &state_->writer}) workers->threads.join();
}

void HttpServer::start() {
  asio::co_spawn(state_->context, state_->accept(), asio::detached);
  state_->thread = std::jthread([this] { state_->context.run(); });
}

Endpoint HttpServer::address() const {
  return state_->address;
}

const HttpDrops& HttpServer::drops() const {
  return state_->drops;
}

}  // namespace lacuna::daemon
