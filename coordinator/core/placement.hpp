#pragma once
#include <cstdint>
#include <vector>

#include "coordinator/core/fleet.hpp"

/// Where a task's result would be back soonest. Everything here only reads.
namespace dorami::core {

/// The next task of a step, as placement sees it.
struct Need {
  const Step& step;
  /// Null if it has no history.
  const Task* task = nullptr;
  /// Null if its step has no key.
  KeyQueue* queue = nullptr;
  std::int32_t level = 0;
  /// Its lane's waiting tasks, and those that are held back ahead of them.
  std::uint64_t backlog = 1;
  std::uint64_t pass = 0;
  TimePoint now;

  /// It must start when it arrives: at most once, or on time for its key's rate.
  [[nodiscard]] bool wants_free_place() const {
    return step.spec->on_lost == OnLost::fail || (queue != nullptr && queue->key->is_paced());
  }
};

enum class Verdict : std::uint8_t {
  send,
  /// No worker of the pool is due a task, or none that is has the resources.
  no_room,
  /// Only workers that keep failing this command are.
  doubted,
  /// Nearer workers will clear the backlog before a result from the open ones would be back.
  nearer_soon,
};

struct Choice {
  Verdict verdict = Verdict::no_room;
  Worker* worker = nullptr;
  /// For `send`, how many tasks the nearer workers leave over.
  std::uint64_t most = 0;
  /// When the verdict may change with no event.
  TimePoint ask_again_at = never;
};

/// The time from sending a task to a free slot of this worker until its result is back.
Duration turnaround(const Worker& worker, const Step& step);

Choice choose(const Need& need);

/// The terms of one worker's predicted finish.
struct Prediction {
  WorkerId worker{};
  Standing standing = Standing::free;
  Duration wait{};
  Duration turnaround{};
  /// The part of `turnaround` that is not travel.
  Duration run{};
};

/// How the workers that `choose` looks at compare, for `explain`. `chosen` may be null.
void predict(const Need& need, const Worker* chosen, std::vector<Prediction>& predictions);

}  // namespace dorami::core
