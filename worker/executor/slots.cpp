#include <algorithm>

#include "worker/executor/executor.hpp"

namespace dorami::exec {

using Attempt = Attempts::Attempt;

Executor::Slot& Executor::open_slot(std::shared_ptr<Step> step, FolderId folder) {
  ++step->slots;
  ++folders_.at(folder).users;
  const SlotId id{++slots_opened_};
  return slots_.emplace_hint(slots_.end(), id, Slot{id, std::move(step), folder})->second;
}

Executor::Slot* Executor::slot_of(const Attempt* attempt) {
  return attempt != nullptr && attempt->slot ? &slots_.at(*attempt->slot) : nullptr;
}

void Executor::run(Slot& slot, Attempt& attempt, TimePoint now) {
  ++slot.running;
  ++tasks_running_;
  slot.last_start = now;
  for (const auto& [name, amount] : attempt.order->spec.resources) free_[name] -= amount;
  queue_.close_key(*attempt.run, now);
  attempts_.begin(attempt, now);
}

void Executor::set_room(const Room& room) {
  const auto entry = slots_.find(room.slot);
  if (entry == slots_.end() || entry->second.alone) return;
  Slot& slot = entry->second;
  slot.at_once = room.at_once;
  slot.ahead = room.ahead;
  set_roomy(slot, room.at_once + room.ahead > 1);
  Step& step = *slot.step;
  if (joined() && !step.forgotten && room.at_once > 1 && step.concurrency == 1) {
    step.concurrency = room.at_once;
    effects_.messages.emplace_back(wire::Concurrency{step.order->job, step.order->step, room.at_once});
  }
}

void Executor::set_roomy(Slot& slot, bool roomy) {
  if (roomy == (std::ranges::find(slot.step->roomy, &slot) != slot.step->roomy.end())) return;
  for (std::vector<Slot*>* list : {&roomy_, &slot.step->roomy}) {
    if (roomy) {
      list->push_back(&slot);
    } else {
      std::erase(*list, &slot);
    }
  }
}

void Executor::enter(const Entered& entered, TimePoint now) {
  Attempt* attempt = attempts_.find(entered.fence);
  Slot* slot = slot_of(attempt);
  if (slot == nullptr || attempt->is_waiting()) return;
  const bool was_preparing = attempt->phase == Phase::preparing;
  attempts_.enter(*attempt, entered.phase, now);
  if (entered.phase == Phase::wrapping_up && !was_preparing) return;
  slot->last_start = now;
  // Its key's interval counts from the end of its preparation, however that ends.
  queue_.close_key(*attempt->run, entered.phase == Phase::preparing ? never : now);
}

void Executor::end(Ended&& ended, TimePoint now) {
  Attempt* attempt = attempts_.find(ended.fence);
  Slot* slot = slot_of(attempt);
  if (slot == nullptr) return;
  if (attempt->is_waiting()) {
    std::erase(slot->waiting, ended.fence);
    run(*slot, *attempt, now);
  } else if (slot->at_once == 1 && ended.together > 1) {
    // Answers that came in one batch share its time evenly.
    now = attempt->started + (now - attempt->started) / ended.together;
  }
  const Duration took = now - attempt->started;
  typical_duration_ = typical_duration_ ? *typical_duration_ + (took - *typical_duration_) / 8 : took;
  Step& step = *slot->step;
  step.ended = std::min(step.ended + 1, limits::handler_tasks);
  step.mean_seconds += (seconds(took) - step.mean_seconds) / std::min(step.ended, 256U);

  // A user or a later step may be waiting for just this one.
  if (slot->waiting.empty() && !queue_.has_step(*step.order)) send_by_ = now;
  if (!ended.output.empty()) attempts_.add_last_output(*attempt, std::move(ended.output));
  conclude(*attempt, std::move(ended.exit), now);
  vacate(*slot, *attempt, now);
}

void Executor::withdraw(const Withdrawn& withdrawn, TimePoint now) {
  Attempt* attempt = attempts_.find(withdrawn.fence);
  Slot* slot = slot_of(attempt);
  if (slot == nullptr) return;
  vacate(*slot, *attempt, now);
  conclude_or_return(*attempt, {Ending::interrupted, 0, withdrawn.why}, now);
}

void Executor::restart(Restart&& order, TimePoint now) {
  Attempt* attempt = attempts_.find(order.start.fence);
  Slot* slot = slot_of(attempt);
  if (slot == nullptr) return;
  const bool stopped_for_good = attempt->verdict && attempt->verdict->ending != Ending::timed_out;
  const bool runs_again = attempt->order->spec.on_lost == OnLost::resume && !stopped_for_good && stays_here(*attempt);
  if (runs_again) {
    ++folders_.at(slot->folder).users;
    again_.push_front({std::move(order.start), slot->step});
    // If a drain's grace ended while it was being stopped for its timeout, it is interrupted now.
    if (drain_ && drain_->interrupt_at == never) drain_->interrupt_at = now;
  }
  vacate(*slot, *attempt, now);
  if (runs_again) return attempts_.rewind(*attempt, order.exit, now);
  conclude_or_return(*attempt, std::move(order.exit), now);
}

void Executor::vacate(Slot& slot, Attempt& attempt, TimePoint now) {
  attempt.slot.reset();
  if (attempt.phase == Phase::preparing) queue_.close_key(*attempt.run, now);
  if (attempt.is_waiting()) {
    slot.waiting.erase(std::ranges::find(slot.waiting, attempt.fence));
  } else {
    --slot.running;
    --tasks_running_;
    for (const auto& [name, amount] : attempt.order->spec.resources) free_[name] += amount;
  }
  while (slot.running < slot.at_once && !slot.waiting.empty()) {
    run(slot, *attempts_.find(slot.waiting.front()), now);
    slot.waiting.pop_front();
  }
  if (!slot.waiting.empty()) return;
  slot.recalled = false;
  if (slot.running > 0) return;
  set_roomy(slot, false);
  --slot.step->slots;
  release(slot.folder);
  slots_.erase(SlotId{slot.id});
}

void Executor::conclude(Attempt& attempt, Exit exit, TimePoint now) {
  if (attempts_.end(attempt, std::move(exit), now) || !attempt.order->may_give_up) return;
  if (const auto job = jobs_.find(attempt.task.job); job != jobs_.end()) {
    job->second.failures.insert(attempt.fence);
    update_hold(job->first, job->second);
  }
}

void Executor::conclude_or_return(Attempt& attempt, Exit exit, TimePoint now) {
  if (attempt.known) return conclude(attempt, std::move(exit), now);
  returned_.push_back(attempt.fence);
  attempts_.forget(attempt, now);
}

bool Executor::stays_here(const Attempt& attempt) const { return attempt.known || (joined() && !drain_); }

void Executor::prune_again(TimePoint now) {
  std::erase_if(again_, [&](const Again& again) {
    Attempt& attempt = *attempts_.find(again.start.fence);
    if (!attempt.verdict && stays_here(attempt)) return false;
    conclude_or_return(attempt, {Ending::interrupted}, now);
    release(again.start.folder);
    return true;
  });
}

}  // namespace dorami::exec
