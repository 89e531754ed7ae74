#pragma once
#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/net/loop.hpp"
#include "worker/tasks/channel.hpp"
#include "worker/tasks/guardian.hpp"
#include "worker/tasks/messages.hpp"

namespace dorami::tasks {

/// The worker's end of its keepers (keeper.hpp). It makes them as it needs them, and uses them again.
class Keepers {
 public:
  struct Events {
    std::function<void(Output)> output;
    std::function<void()> flushed;
    /// The last event.
    std::function<void(Done)> done;
  };
  /// One order in a keeper's hands. It is good until `done`.
  class Hire {
   public:
    void tell(const ToKeeper& order) const { send_message(socket_, order); }

   private:
    friend Keepers;
    int socket_ = -1;
  };

  Keepers(net::Loop& loop, Guardian& guardian) : loop_(loop), guardian_(guardian) {}

  /// Hands over a Run or a Gather. No event comes inside this call, and a failure is told by `done`.
  Hire hire(const ToKeeper& order, Events events, std::span<const int> descriptors = {});

 private:
  struct Keeper {
    Fd socket;
    std::optional<net::ReadWatch> watch;
    Inbox inbox;
    bool awake = false;
    Events events;
  };
  using List = std::list<Keeper>;

  List::iterator idle_keeper();
  void read(List::iterator keeper);

  net::Loop& loop_;
  Guardian& guardian_;
  List keepers_;
  std::vector<List::iterator> idle_;
};

}  // namespace dorami::tasks
