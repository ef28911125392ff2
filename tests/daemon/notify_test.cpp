#include <gmock/gmock.h>

#include <mutex>

#include "daemon/http/server.hpp"
#include "daemon/notify/alertmanager.hpp"
#include "daemon/notify/notifier.hpp"
#include "daemon/notify/sender.hpp"
#include "daemon/notify/webhook.hpp"
#include "pipeline/format/json_object.hpp"
#include "pipeline/state/store.hpp"
#include "tests/support/process.hpp"

namespace lacuna::daemon {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr Timestamp noon(12h);

Incident incident(std::uint64_t id, Severity severity = Severity::warning, bool ended = false) {
  return {.id = id,
          .measure = Measure::bytes,
          .start = noon - 1h,
          .end = ended ? std::optional(noon - 5min) : std::nullopt,
          .origin = "ams",
          .destination = "fra",
          .severity = severity,
          .observed = 1.25e9,
          .expected = 1.25e8,
          .talkers = {{TalkerKind::destination_port, "53", 1e9, 1e6}}};
}

std::string deliver(Channel& channel, Timestamp now) {
  const auto message = channel.next(now);
  if (!message) return "";
  message->on_delivered();
  return message->body;
}

std::vector<std::string> statuses(WebhookChannel& channel) {
  std::vector<std::string> sent;
  for (std::string body; !(body = deliver(channel, noon)).empty();)
    sent.push_back(pipeline::JsonObject(body).text("status"));
  return sent;
}

TEST(AlertmanagerChannel, ResendsEachMinuteAndRepeatsAResolution) {
  AlertmanagerChannel channel("https://lacuna.example");
  EXPECT_EQ(deliver(channel, noon), "");
  channel.note(incident(7));
  EXPECT_THAT(
      deliver(channel, noon),
      AllOf(HasSubstr(R"("endsAt":"1970-01-01T12:04:00Z")"), HasSubstr("https://lacuna.example/#incident=7"),
            HasSubstr("10 Gbit/s, expected 1 Gbit/s"), HasSubstr("destination_port 53")));
  channel.note(incident(7));
  EXPECT_EQ(deliver(channel, noon + 59s), "");
  EXPECT_THAT(deliver(channel, noon + 1min), HasSubstr(R"("endsAt":"1970-01-01T12:05:00Z")"));

  channel.note(incident(7, Severity::warning, true));
  for (const auto later : {61s, 121s, 181s}) {
    EXPECT_THAT(deliver(channel, noon + later),
                HasSubstr(R"("startsAt":"1970-01-01T12:00:00Z","endsAt":"1970-01-01T12:01:01Z")"));
  }
  EXPECT_EQ(deliver(channel, noon + 1h), "");
}

TEST(AlertmanagerChannel, StartsAnAlertWhenAlertmanagerFirstHearsOfIt) {
  AlertmanagerChannel channel("");
  channel.note(incident(1));
  EXPECT_TRUE(channel.next(noon)) << "this attempt fails";
  const auto starts_a_minute_past = HasSubstr(R"("startsAt":"1970-01-01T12:01:00Z")");
  EXPECT_THAT(deliver(channel, noon + 1min), starts_a_minute_past);
  EXPECT_THAT(deliver(channel, noon + 2min), starts_a_minute_past);

  AlertmanagerChannel restarted("", channel.progress());
  restarted.note(incident(1, Severity::critical));
  EXPECT_THAT(
      deliver(restarted, noon + 3min),
      testing::ContainsRegex(
          R"("critical"\}.*"startsAt":"[^"]*12:03:00Z".*"warning"\}.*"startsAt":"[^"]*12:01:00Z","endsAt":"[^"]*12:03:00Z")"));
}

TEST(AlertmanagerChannel, ResolvesTheWarningOfAnIncidentThatTurnsCritical) {
  AlertmanagerChannel channel("");
  channel.note(incident(1));
  deliver(channel, noon);
  channel.note(incident(1, Severity::critical));
  EXPECT_THAT(
      deliver(channel, noon + 1s),
      testing::ContainsRegex(R"("severity":"critical"\}.*12:04:01Z.*"severity":"warning"\}.*12:00:01Z)"));
}

TEST(AlertmanagerChannel, DoesNotResolveLabelsThatAnotherIncidentHolds) {
  AlertmanagerChannel channel("");
  channel.note(incident(1, Severity::warning, true));
  channel.note(incident(2));
  EXPECT_THAT(deliver(channel, noon), AllOf(HasSubstr("#incident=2"), Not(HasSubstr("#incident=1"))));
}

TEST(WebhookChannel, TellsOfEachChangeOnce) {
  WebhookChannel channel("", {});
  for (const auto& [state, expected] : std::vector<std::pair<Incident, std::vector<std::string>>>{
           {incident(1), {"firing"}},
           {incident(1), {}},
           {incident(1, Severity::critical), {"escalated"}},
           {incident(1, Severity::critical, true), {"resolved"}},
           {incident(1, Severity::critical, true), {}},
           {incident(2, Severity::warning, true), {"firing", "resolved"}}}) {
    channel.note(state);
    EXPECT_EQ(statuses(channel), expected);
  }
}

TEST(WebhookChannel, KeepsNamesFromBecomingChatMarkup) {
  WebhookChannel channel("", {});
  Incident named = incident(1);
  named.origin = "<!channel> &lt;";
  named.destination = "@everyone";
  named.suspects = {{SuspectKind::node, "[here](https://example.org)", 1}};
  channel.note(named);
  const pipeline::JsonObject message(deliver(channel, noon));
  EXPECT_THAT(message.text("text"),
              AllOf(HasSubstr("&lt;!channel> &amp;lt; -> @\u200beveryone"), HasSubstr("[here]\u200b(https")));
  EXPECT_THAT(statuses(channel), testing::IsEmpty());
}

// Keeps the bodies that it accepts, and answers as it is told.
class Receiver {
 public:
  Receiver() {
    routes_.add("POST", "/hook", [this](const Request& request, const Parameters&) {
      const std::scoped_lock lock(mutex_);
      if (answer == HttpStatus::ok) statuses_.push_back(pipeline::JsonObject(request.body).text("status"));
      attempts_.push_back(std::chrono::steady_clock::now());
      return Response{.status = answer, .headers = {{"Retry-After", std::to_string(retry_after_seconds)}}};
    });
    routes_.add("POST", "/hook/api/v2/alerts", [this](const Request& request, const Parameters&) {
      const std::scoped_lock lock(mutex_);
      if (answer == HttpStatus::ok) statuses_.push_back(request.body);
      return Response{.status = answer};
    });
    server_.start();
  }

  HttpTarget target() const {
    return {.url = "http://" + server_.address().text() + "/hook", .token = "secret"};
  }

  std::vector<std::string> after(std::size_t count) {
    std::vector<std::string> seen;
    test::eventually([&] {
      const std::scoped_lock lock(mutex_);
      return (seen = statuses_).size() >= count;
    });
    return seen;
  }

  std::chrono::steady_clock::duration first_pause() {
    const std::scoped_lock lock(mutex_);
    return attempts_.at(1) - attempts_.at(0);
  }

  std::atomic<HttpStatus> answer = HttpStatus::ok;
  std::atomic<int> retry_after_seconds = 0;

 private:
  std::mutex mutex_;
  std::vector<std::string> statuses_;  // or, for an Alertmanager, whole bodies
  std::vector<std::chrono::steady_clock::time_point> attempts_;
  Routes routes_{{.token = "secret"}};
  HttpServer server_{{"127.0.0.1", 0}, routes_};
};

std::unique_ptr<Sender> sender_of_one_incident(const HttpTarget& target) {
  auto sender = std::make_unique<Sender>("webhook", target, std::make_unique<WebhookChannel>("", Progress()));
  sender->note(std::vector{incident(1)});
  sender->start();
  return sender;
}

TEST(Sender, RetriesUntilAFailingReceiverRecovers) {
  Receiver receiver;
  receiver.answer = HttpStatus::internal_error;
  const auto sender = sender_of_one_incident(receiver.target());
  ASSERT_TRUE(test::eventually([&] { return sender->health().failing.load(); }));
  sender->note(std::vector{incident(1, Severity::warning, true)});
  receiver.answer = HttpStatus::ok;
  EXPECT_THAT(receiver.after(2), ElementsAre("firing", "resolved"));
}

TEST(Sender, WaitsAsLongAsTheReceiverAsks) {
  Receiver receiver;
  receiver.answer = HttpStatus::unavailable;
  receiver.retry_after_seconds = 2;
  const auto sender = sender_of_one_incident(receiver.target());
  ASSERT_TRUE(test::eventually([&] { return sender->health().failing.load(); }));
  receiver.answer = HttpStatus::ok;
  ASSERT_THAT(receiver.after(1), ElementsAre("firing"));
  EXPECT_GE(receiver.first_pause(), 2s);
}

TEST(Sender, GivesUpAMessageThatIsRefused) {
  Receiver receiver;
  receiver.answer = HttpStatus::bad_request;
  const auto sender = sender_of_one_incident(receiver.target());
  EXPECT_TRUE(test::eventually([&] { return sender->health().dropped == 1; }));
  EXPECT_EQ(sender->health().failed, 0U);
}

TEST(Sender, TimesOutOnAReceiverThatNeverAnswers) {
  const Routes routes;
  const HttpServer never_started({"127.0.0.1", 0}, routes);
  const auto sender =
      sender_of_one_incident({.url = "http://" + never_started.address().text(), .timeout = 100ms});
  EXPECT_TRUE(test::eventually([&] { return sender->health().failed > 0; }));
}

TEST(Notifier, TakesUpAfterARestartWithoutRepeatingOrLosingNews) {
  Receiver receiver;
  const NotifyOptions options{.webhooks = {receiver.target()}};
  pipeline::Store store({}, {});
  store.commit({.incidents = {incident(1, Severity::warning, true), incident(2), incident(3)}});
  {
    Notifier notifier(options, "", store);
    notifier.start();
    ASSERT_TRUE(test::eventually([&] {
      notifier.save();
      return store.record("webhooks")->find(R"("id":3)") != std::string::npos;
    }));
  }
  store.commit({.incidents = {incident(3, Severity::warning, true), incident(4)}});
  Notifier notifier(options, "", store);
  notifier.start();
  EXPECT_THAT(receiver.after(4), ElementsAre("firing", "firing", "resolved", "firing"));
}

TEST(Notifier, TellsAlertmanagerAfterARestartOfWhatEndedWhileItWasDown) {
  Receiver receiver;
  const NotifyOptions options{.alertmanagers = {receiver.target()}};
  pipeline::Store store({}, {});
  store.commit({.incidents = {incident(1, Severity::critical, true), incident(2)}});
  const auto run_until_saved = [&](const char* progress) {
    Notifier notifier(options, "", store);
    notifier.start();
    return test::eventually([&] {
      notifier.save();
      return store.record("webhooks")->find(progress) != std::string::npos;
    });
  };
  ASSERT_TRUE(run_until_saved(R"("open":[{"id":2)"));
  Incident unheard = incident(3, Severity::warning, true);
  unheard.origin = "lon";
  store.commit({.incidents = {incident(2, Severity::warning, true), unheard}});
  receiver.answer = HttpStatus::unavailable;
  ASSERT_TRUE(run_until_saved(R"("open":[{"id":2)"));
  receiver.answer = HttpStatus::ok;
  ASSERT_TRUE(run_until_saved(R"("newest_id":3,"open":[])"));
  EXPECT_THAT(receiver.after(2).back(),
              AllOf(HasSubstr("#incident=2"), HasSubstr("#incident=3"), Not(HasSubstr("#incident=1"))));
}

}  // namespace
}  // namespace lacuna::daemon
