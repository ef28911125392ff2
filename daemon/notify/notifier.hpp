#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/incident.hpp"
#include "daemon/exposition.hpp"
#include "daemon/notify/options.hpp"

namespace lacuna::pipeline {
class Store;
}

namespace lacuna::daemon {

class Channel;
class Courier;

// Tells every configured receiver of incidents. Any thread may call it, and none waits for a receiver.
class Notifier {
 public:
  // Takes up from what the store says each receiver has been told. `page` is the daemon's own address, for
  // links when the options give no other.
  Notifier(const NotifyOptions& options, const std::string& page, pipeline::Store& store);
  ~Notifier();

  void start();
  void note(std::span<const Incident> incidents);
  // For incidents from the past, of which nobody need hear.
  void pass_over(std::span<const Incident> incidents);

  // Saves what the webhooks have been told, if that has changed. For one thread at a time.
  void save();

  void expose(Exposition& metrics) const;

 private:
  struct Receiver {
    std::string kind;
    std::string label;  // host:port, numbered if several share it
    std::string url;
    std::unique_ptr<Courier> courier;
  };

  Courier& add(const std::string& kind, const Target& target, std::unique_ptr<Channel> channel);

  pipeline::Store& store_;
  std::vector<Receiver> receivers_;
  std::string saved_;
};

}  // namespace lacuna::daemon
