#pragma once
#include <string>
#include <vector>

#include "worker/executor/executor.hpp"

namespace dorami::exec {

template <class T, class Variant>
std::vector<T> all_of_type(const std::vector<Variant>& items) {
  std::vector<T> found;
  for (const Variant& item : items) {
    if (const T* match = std::get_if<T>(&item)) found.push_back(*match);
  }
  return found;
}

using Fences = std::vector<std::uint64_t>;

/// An executor that has joined, with a clock, spool files and a pinging coordinator around it. Each verb is one step,
/// and the questions are about that step alone.
class Story {
 public:
  explicit Story(std::uint32_t slots, Resources resources = {}, Executor::SharesFolder shares_folder = {})
      : executor({.name = "w", .slots = slots, .resources = std::move(resources)}, 30s, std::move(shares_folder)) {
    join();
  }

  Story& tell(Event event) {
    executor.handle(std::move(event), now);
    return step();
  }
  Story& hear(wire::ToWorker message) { return tell(Received{std::move(message)}); }

  Story& join(const Fences& dropped = {}) {
    hello = tell(LinkOpened{}).sent<wire::Hello>().at(0);
    return hear(wire::Welcome{6s, fences(dropped)});
  }
  /// A job of one step, whose folder is made at once unless it has files.
  Story& job(std::uint64_t id, StepSpec spec = {}, bool may_give_up = false, std::vector<FileSpec> files = {}) {
    executor.handle(Received{wire::JobOrder{JobId{id}, std::move(files)}}, now);
    return hear(wire::StepOrder{JobId{id}, 0, std::move(spec), may_give_up});
  }
  Story& assign(std::uint64_t job, std::uint64_t fence, std::uint32_t count = 1, std::int32_t priority = 0) {
    return hear(wire::Assign{.first = {JobId{job}}, .fence = Fence{fence}, .count = count, .priority = priority});
  }
  Story& write(std::uint64_t fence, std::string bytes, Stream stream = Stream::output) {
    return tell(Wrote{Fence{fence}, stream, std::move(bytes)});
  }
  Story& save(std::uint64_t fence, std::string bytes) {
    return tell(SaveCheckpoint{CallId{1}, Fence{fence}, std::move(bytes)});
  }
  Story& exit(std::uint64_t fence, std::int32_t code = 0) { return tell(Ended{Fence{fence}, {Ending::exited, code}}); }
  Story& ack() { return hear(wire::Ack{last_mark_}); }

  /// Wakes the executor when it has asked to be, and pings it each second.
  Story& wait(Duration span) {
    last = {.wake = last.wake};
    for (const TimePoint end = now + span; now < end;) {
      now = std::min({end, now + 1s, last.wake});
      if (executor.joined()) executor.handle(Received{wire::Ping{}}, now);
      settle();
    }
    return *this;
  }
  Story& step() {
    last = {};
    settle();
    return *this;
  }

  template <class Message>
  [[nodiscard]] std::vector<Message> sent() const {
    return all_of_type<Message>(last.messages);
  }
  template <class Kind>
  [[nodiscard]] std::vector<Kind> did() const {
    return all_of_type<Kind>(last.actions);
  }
  [[nodiscard]] Fences started() const {
    Fences found;
    for (const Start& start : did<Start>()) found.push_back(number(start.fence));
    return found;
  }
  [[nodiscard]] Fences returned() const {
    Fences found;
    for (const wire::Returned& message : sent<wire::Returned>()) {
      for (const Fence fence : message.fences) found.push_back(number(fence));
    }
    return found;
  }
  [[nodiscard]] wire::Finished finished() const { return sent<wire::Finished>().at(0); }

  static std::vector<Fence> fences(const Fences& numbers) {
    std::vector<Fence> list;
    list.reserve(numbers.size());
    for (const std::uint64_t fence : numbers) list.push_back(Fence{fence});
    return list;
  }

  Executor executor;
  TimePoint now{1h};
  Effects last;
  /// Of all steps so far.
  std::vector<Change> changes;
  wire::Hello hello;
  std::map<SpoolId, std::string> spools;

 private:
  void settle() {
    for (bool again = true; again;) {
      again = false;
      Effects effects = executor.step(now);
      last.wake = effects.wake;
      last.pongs.insert(last.pongs.end(), effects.pongs.begin(), effects.pongs.end());
      changes.insert(changes.end(), effects.changes.begin(), effects.changes.end());
      for (wire::FromWorker& message : effects.messages) {
        if (const auto* mark = std::get_if<wire::Mark>(&message)) last_mark_ = mark->serial;
        last.messages.push_back(std::move(message));
      }
      for (Action& action : effects.actions) {
        if (std::optional<Event> answer = perform(action)) {
          executor.handle(std::move(*answer), now);
          again = true;
        }
        last.actions.push_back(std::move(action));
      }
    }
  }

  std::optional<Event> perform(const Action& action) {
    if (const auto* write = std::get_if<WriteSpool>(&action)) spools[write->spool] += write->bytes;
    if (const auto* remove = std::get_if<RemoveSpool>(&action)) spools.erase(remove->spool);
    if (const auto* read = std::get_if<ReadSpool>(&action)) {
      return SpoolRead{read->spool, spools.at(read->spool).substr(read->offset, read->size)};
    }
    if (const auto* open = std::get_if<OpenFolder>(&action); open && open->files.empty()) {
      return FolderReady{open->folder};
    }
    return std::nullopt;
  }

  std::uint64_t last_mark_ = 0;
};

}  // namespace dorami::exec
