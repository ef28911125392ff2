#include "daemon/cluster/broker.hpp"
#include "daemon/sleep.hpp"

#include <nats/nats.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <mutex>
#include <span>

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;

// These are in addition to the time that a message takes at the slowest rate below.
constexpr Duration request_timeout = 5s;
constexpr Duration connect_timeout = 10s;  // with TLS, that is four round trips
constexpr std::int64_t least_bytes_per_second = 8000;
// A broker drops a client to which it cannot write a message in ten seconds. At 256 kbit/s this takes four.
constexpr std::int64_t most_message_bytes = std::int64_t{128} << 10U;
constexpr Duration fetch_timeout = 2s;
constexpr int most_fetched_at_once = 64;
// The broker's limit counts a message's headers too.
constexpr std::size_t header_room = 256;
constexpr int most_default_replicas = 3;
constexpr Duration reconnect_pause = 1s;
// A message that the broker sent again would come out of order, so in effect it never does.
constexpr Duration redelivery_delay = 24h;
// Each connection makes a new consumer, so the broker deletes one that has been idle this long.
constexpr Duration consumer_lifetime = 5min;

std::int64_t nanoseconds(Duration duration) {
  return std::chrono::nanoseconds(duration).count();
}

Timestamp stamp_at(std::int64_t unix_nanoseconds) {
  return Timestamp(std::chrono::floor<Duration>(std::chrono::nanoseconds(unix_nanoseconds)));
}

// In milliseconds, for a request or an answer of this size.
std::int64_t timeout_for(std::int64_t bytes) {
  return (request_timeout + Duration(1s) * bytes / least_bytes_per_second).count();
}

void check(natsStatus status, std::string_view action) {
  if (status == NATS_OK) return;
  // The detail begins with a place in the library's source, in brackets.
  const char* detail = nats_GetLastError(nullptr);
  std::string_view cause = detail != nullptr ? detail : natsStatus_GetText(status);
  if (const std::size_t end = cause.find("): "); cause.starts_with('(') && end != std::string_view::npos)
    cause.remove_prefix(end + 3);
  throw BrokerError(fmt::format("cannot {}: {}", action, cause.empty() ? natsStatus_GetText(status) : cause));
}

template <class Thing, auto Destroy>
struct Destroyer {
  void operator()(Thing* thing) const { Destroy(thing); }
};

template <class Thing, auto Destroy>
using Handle = std::unique_ptr<Thing, Destroyer<Thing, Destroy>>;

// Calls a function of the library that makes something and returns it through its first parameter.
template <class Owner, class Make, class... Arguments>
natsStatus make(Owner& owner, Make function, Arguments... arguments) {
  typename Owner::pointer thing = nullptr;
  const natsStatus status = function(&thing, arguments...);
  owner.reset(thing);
  return status;
}

std::string_view bytes_of(const natsMsg* message) {
  return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
}

Handle<natsOptions, natsOptions_Destroy> connection_options(const ClusterOptions& cluster) {
  Handle<natsOptions, natsOptions_Destroy> owner;
  check(make(owner, natsOptions_Create), "prepare a connection");
  natsOptions* options = owner.get();
  std::vector<const char*> urls(cluster.brokers.size());
  std::ranges::transform(cluster.brokers, urls.begin(), &std::string::c_str);
  check(natsOptions_SetServers(options, urls.data(), static_cast<int>(urls.size())), "read cluster.brokers");
  natsOptions_SetAllowReconnect(options, false);
  natsOptions_SetSendAsap(options, true);
  natsOptions_SetTimeout(options, connect_timeout.count());
  natsOptions_SetWriteDeadline(options, timeout_for(most_message_bytes));
  natsOptions_SetName(options, ("lacuna " + cluster.name).c_str());
  const auto is_tls = [](const std::string& url) { return url.starts_with("tls://"); };
  if (!cluster.ca_file.empty() || !cluster.certificate.empty() ||
      std::ranges::any_of(cluster.brokers, is_tls)) {
    check(natsOptions_SetSecure(options, true), "turn on TLS");
  }
  if (!cluster.ca_file.empty())
    check(natsOptions_LoadCATrustedCertificates(options, cluster.ca_file.c_str()), "read cluster.ca_file");
  if (!cluster.certificate.empty()) {
    const std::filesystem::path& key = cluster.key.empty() ? cluster.certificate : cluster.key;
    check(natsOptions_LoadCertificatesChain(options, cluster.certificate.c_str(), key.c_str()),
          "read cluster.certificate_file");
  }
  if (!cluster.token.empty())
    check(natsOptions_SetToken(options, cluster.token.c_str()), "use cluster.token_file");
  if (!cluster.credentials_file.empty()) {
    check(natsOptions_SetUserCredentialsFromFiles(options, cluster.credentials_file.c_str(), nullptr),
          "use cluster.credentials_file");
  }
  return owner;
}

}  // namespace

struct Broker::State {
  void open_stream(const ClusterOptions& options, Duration retention) {
    const natsStatus found = make(info, js_GetStreamInfo, context.get(), stream.c_str(), nullptr, nullptr);
    if (found != NATS_NOT_FOUND) {
      check(found, "reach the stream");
      return;
    }
    const std::string subjects = subject_of("*");
    const char* subject_list = subjects.c_str();
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = stream.c_str();
    config.Subjects = &subject_list;
    config.SubjectsLen = 1;
    config.Storage = js_FileStorage;
    config.MaxAge = nanoseconds(retention);
    config.Replicas = options.replicas.value_or(std::min<int>(options.brokers.size(), most_default_replicas));
    check(make(info, js_AddStream, context.get(), &config, nullptr, nullptr), "make the stream");
  }

  // One stored message, which comes in base64. Null if that fails.
  template <class Get, class Which>
  Handle<natsMsg, natsMsg_Destroy> stored_message(Get get, Which which) {
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = timeout_for(most_message_bytes * 4 / 3);
    Handle<natsMsg, natsMsg_Destroy> message;
    // The first release published larger ones, which may still be on their way.
    if (make(message, get, context.get(), stream.c_str(), which, &options, nullptr) == NATS_TIMEOUT) drain();
    return message;
  }

  std::uint64_t queued() const {
    std::uint64_t messages = 0;
    check(natsSubscription_QueuedMsgs(subscription.get(), &messages), "fetch");
    return messages;
  }

  // Waits for whatever is still on its way, behind which a ping's answer has to queue.
  void drain() const {
    check(natsConnection_FlushTimeout(connection.get(),
                                      timeout_for(natsConnection_GetMaxPayload(connection.get()))),
          "hear from the broker");
  }

  // That it still exists, and has sent nothing that was lost.
  void check_consumer() {
    Handle<jsConsumerInfo, jsConsumerInfo_Destroy> consumer;
    check(make(consumer, natsSubscription_GetConsumerInfo, subscription.get(), nullptr, nullptr),
          "reach the consumer");
    if (consumer->Delivered.Consumer < delivered || consumer->Delivered.Consumer > delivered + queued())
      throw BrokerError("a message was lost on its way from the broker");
    pending = consumer->NumPending;
  }

  std::string subject_of(std::string_view edge) const { return fmt::format("{}.bins.{}", stream, edge); }

  std::string stream;
  Handle<natsConnection, natsConnection_Destroy> connection;
  Handle<jsCtx, jsCtx_Destroy> context;
  Handle<jsStreamInfo, jsStreamInfo_Destroy> info;
  Handle<natsSubscription, natsSubscription_Destroy> subscription;
  Handle<natsMsg, natsMsg_Destroy> last_fetched;
  std::uint64_t delivered = 0;
  std::uint64_t pending = 0;
  int window = 1;  // how many messages to ask for at once
  std::optional<std::stop_callback<std::function<void()>>> closer;
};

Broker::Broker(const ClusterOptions& options, Duration retention, const std::stop_token& stop)
    : state_(std::make_unique<State>()) {
  state_->stream = options.stream;
  check(make(state_->connection, natsConnection_Connect, connection_options(options).get()), "connect");
  state_->closer.emplace(stop, [connection = state_->connection.get()] { natsConnection_Close(connection); });
  jsOptions context;
  jsOptions_Init(&context);
  context.Wait = request_timeout.count();
  check(make(state_->context, natsConnection_JetStream, state_->connection.get(), &context), "use JetStream");
  state_->open_stream(options, retention);
}

// Closed first, or dropping the subscription would wait on a broker that may be gone.
Broker::~Broker() {
  natsConnection_Close(state_->connection.get());
}

std::int64_t Broker::stream_created() const {
  return state_->info->Created;
}

std::size_t Broker::message_limit() const {
  std::int64_t limit = std::min(natsConnection_GetMaxPayload(state_->connection.get()), most_message_bytes);
  if (const std::int64_t of_stream = state_->info->Config->MaxMsgSize; of_stream > 0)
    limit = std::min(limit, of_stream);
  return std::max<std::size_t>(limit, header_room) - header_room;
}

void Broker::publish(const std::string& edge, const std::string& id, std::string_view bytes) {
  jsPubOptions options;
  jsPubOptions_Init(&options);
  if (!id.empty()) options.MsgId = id.c_str();
  options.MaxWait = timeout_for(std::ssize(bytes));
  check(js_Publish(nullptr, state_->context.get(), state_->subject_of(edge).c_str(), bytes.data(),
                   static_cast<int>(bytes.size()), &options, nullptr),
        "publish");
}

std::optional<std::string> Broker::last_message_of(const std::string& edge) {
  const auto message = state_->stored_message(js_GetLastMsg, state_->subject_of(edge).c_str());
  return message ? std::optional<std::string>(bytes_of(message.get())) : std::nullopt;
}

// The consumer is a new one each time. A durable one would hand out newer messages ahead of those that a
// crash left unacknowledged, and analysers would then see different orders.
void Broker::subscribe(std::uint64_t position, std::optional<Timestamp> stamp) {
  const std::uint64_t newest = state_->info->State.LastSeq;
  const auto there = stamp ? state_->stored_message(js_GetMsg, position) : nullptr;
  const bool is_same = there && stamp_at(natsMsg_GetTime(there.get())) == stamp;
  if (newest < position || (there && !is_same))
    spdlog::warn(
        "the stream has lost messages that had been read from it; reading all that it has stored since");
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Stream = state_->stream.c_str();
  if (stamp && !is_same) {
    options.Config.DeliverPolicy = js_DeliverByStartTime;
    // Whole seconds, since libnats drops the leading zeros of a fraction, and would start up to a second
    // late.
    options.Config.OptStartTime =
        nanoseconds(std::chrono::floor<std::chrono::seconds>(stamp->time_since_epoch()));
  } else {
    options.Config.DeliverPolicy = js_DeliverByStartSequence;
    options.Config.OptStartSeq = std::min(position, newest) + 1;
  }
  options.Config.AckPolicy = js_AckAll;
  options.Config.AckWait = nanoseconds(redelivery_delay);
  options.Config.MaxAckPending = -1;
  options.Config.InactiveThreshold = nanoseconds(consumer_lifetime);
  check(make(state_->subscription, js_PullSubscribe, state_->context.get(), state_->subject_of("*").c_str(),
             nullptr, nullptr, &options, nullptr),
        "read the stream");
}

std::uint64_t Broker::fetch(const Visit& visit) {
  State& state = *state_;
  // The library asks the broker for whatever it lacks of a batch, and waits for all of it.
  const bool asks = state.queued() == 0;
  const int batch = asks ? static_cast<int>(std::clamp<std::uint64_t>(state.pending, 1, state.window)) : 1;
  natsMsgList list{};
  const natsStatus status =
      natsSubscription_Fetch(&list, state.subscription.get(), batch, fetch_timeout.count(), nullptr);
  const Handle<natsMsgList, natsMsgList_Destroy> messages(&list);
  if (status != NATS_TIMEOUT) check(status, "fetch");
  for (natsMsg*& message : std::span(list.Msgs, list.Count)) {
    Handle<jsMsgMetaData, jsMsgMetaData_Destroy> about;
    check(make(about, natsMsg_GetMetaData, message), "read a message");
    if (about->Sequence.Consumer != ++state.delivered)
      throw BrokerError("a message was lost on its way from the broker");
    visit(about->Sequence.Stream, stamp_at(about->Timestamp), bytes_of(message));
    state.pending = about->NumPending;
    state.last_fetched.reset(std::exchange(message, nullptr));
  }
  if (list.Count < batch) {
    state.window = std::max(state.window / 2, 1);
    state.drain();
    state.check_consumer();
  } else if (asks && batch == state.window && state.pending > 0) {
    state.window = std::min(2 * state.window, most_fetched_at_once);
  }
  return state.pending;
}

void Broker::acknowledge() {
  if (const auto message = std::move(state_->last_fetched))
    check(natsMsg_Ack(message.get(), nullptr), "acknowledge");
}

void keep_connected(const ClusterOptions& options, Duration retention, const std::stop_token& stop,
                    std::atomic<bool>& connected, const std::function<void(Broker&)>& session) {
  std::string last_cause;
  while (!stop.stop_requested()) {
    try {
      Broker broker(options, retention, stop);
      spdlog::info("connected to the stream {}", options.stream);
      connected = true;
      session(broker);
    } catch (const Error& error) {
      const bool is_news = connected.exchange(false) || last_cause != error.what();
      if (is_news && !stop.stop_requested()) spdlog::warn("NATS: {}; will keep trying", error.what());
      last_cause = error.what();
    }
    sleep_unless_stopped(reconnect_pause, stop);
  }
}

void expose_connection(Exposition& metrics, bool is_connected) {
  metrics.gauge("cluster_connected", "1 unless the last attempt to use the stream failed.")
      .add(is_connected ? 1 : 0);
}

}  // namespace lacuna::daemon
