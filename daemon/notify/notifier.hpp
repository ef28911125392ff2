#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/incident.hpp"
#include "daemon/metrics/exposition.hpp"
#include "daemon/notify/options.hpp"

namespace lacuna::pipeline {
class Store;
}

namespace lacuna::daemon {

class Channel;
class Sender;

// Tells every configured receiver of incidents. Any thread may call it, and none waits for a receiver.
class Notifier {
 public:
  // Resumes from what the store says each receiver has been told. `page` is the daemon's own address, for
  // links when the options give no other.
  Notifier(const NotifyOptions& options, const std::string& page, pipeline::Store& store);
  ~Notifier();

  void start();
  // Nobody is told of events that are history, unless the incident is still open in a later event.
  void follow(std::span<const IncidentEvent> events, bool is_history);

  // Saves what the receivers have been told, if that has changed. For one thread at a time.
  void save();

  void expose(Exposition& metrics) const;

 private:
  struct Receiver {
    std::string kind;
    std::string label;  // host:port or a program's name, numbered if several share it
    std::string place;  // the same without the number
    std::string url;    // or all that tells one command from another
    std::unique_ptr<Sender> sender;
  };

  template <class Target>
  void add(const std::string& kind, const std::string& place, const std::string& url, const Target& target,
           std::unique_ptr<Channel> channel);

  pipeline::Store& store_;
  std::vector<Receiver> receivers_;
  std::string saved_;
};

}  // namespace lacuna::daemon
