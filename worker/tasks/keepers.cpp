#include "worker/tasks/keepers.hpp"

#include "common/overloaded.hpp"

namespace dorami::tasks {

Keepers::Hire Keepers::hire(const ToKeeper& order, Events events, std::span<const int> descriptors) {
  Hire hired;
  try {
    Keeper& keeper = *idle_keeper();
    keeper.events = std::move(events);
    hired.socket_ = keeper.socket.get();
    send_message(hired.socket_, order, descriptors);
  } catch (const Error& error) {
    loop_.post([done = std::move(events.done), why = std::string(error.what())] {
      done({Ending::worker_fault, cannot_run, why});
    });
  }
  return hired;
}

Keepers::List::iterator Keepers::idle_keeper() {
  if (!idle_.empty()) {
    const auto keeper = idle_.back();
    idle_.pop_back();
    return keeper;
  }
  List made(1);
  const auto keeper = made.begin();
  keeper->socket = guardian_.new_keeper();
  keeper->watch.emplace(loop_, keeper->socket.get(), [this, keeper] { read(keeper); });
  keepers_.splice(keepers_.end(), made);
  return keeper;
}

void Keepers::read(List::iterator keeper) {
  if (!keeper->inbox.fill(keeper->socket.get())) {
    std::erase(idle_, keeper);
    if (const auto& done = keeper->events.done) {
      done(keeper->awake ? Done{Ending::lost, cannot_run, "the process that kept this task was killed"}
                         : Done{Ending::worker_fault, cannot_run, "the worker could not start a process"});
    }
    keepers_.erase(keeper);
    return;
  }
  while (auto message = keeper->inbox.next<FromKeeper>()) {
    std::visit(Overloaded{
                   [&](Awake) { keeper->awake = true; },
                   [&](Output output) { keeper->events.output(std::move(output)); },
                   [&](Flushed) { keeper->events.flushed(); },
                   [&](Done done) {
                     const Events events = std::exchange(keeper->events, {});
                     idle_.push_back(keeper);
                     events.done(std::move(done));
                   },
               },
               std::move(*message));
  }
}

}  // namespace dorami::tasks
