#include <algorithm>

#include "worker/executor/executor.hpp"

namespace dorami::exec {
namespace {

/// The worker can't tell exactly when a task ahead starts, nor keep it from starting.
bool may_wait_ahead(const wire::StepOrder& order) {
  const StepSpec& step = order.spec;
  return !order.may_give_up && step.on_lost == OnLost::resume && step.resources.empty() && step.key.empty() &&
         step.collect.empty();
}

}  // namespace

void Executor::start_again(TimePoint now) {
  while (!again_.empty() && slots_.size() < self_.slots) {
    Again& next = again_.front();
    Attempts::Attempt& attempt = *attempts_.find(next.start.fence);
    // It goes on from its last checkpoint, so that has to be settled.
    if (!attempt.saves.empty() || !fits(attempt.order->spec.resources, free_) || queue_.is_closed(*attempt.run)) return;
    Slot& slot = open_slot(std::move(next.step), next.start.folder);
    release(slot.folder);
    slot.alone = true;
    attempt.slot = next.start.slot = slot.id;
    next.start.checkpoint = attempt.last_checkpoint();
    effects_.actions.emplace_back(std::move(next.start));
    again_.pop_front();
    run(slot, attempt, now);
  }
}

/// A task goes where it starts at once: beside others of its step, which leaves slots free, or else to a free slot.
void Executor::start_tasks(TimePoint now) {
  while (!attempts_.congested()) {
    const auto front = queue_.front(free_);
    if (!front) return;
    Job& job = jobs_.at(front->job);
    const std::shared_ptr<Step>& step = job.steps.at(front->step);
    const auto beside =
        std::ranges::find_if(step->roomy, [](const Slot* slot) { return slot->running < slot->at_once; });
    if (beside != step->roomy.end()) {
      hand_over(**beside, *front, now);
    } else if (slots_.size() + (again_.empty() ? 0 : 1) < self_.slots) {
      hand_over(open_slot(step, *job.workplace(*step).folder), *front, now);
    } else {
      return refill(*front, now);
    }
  }
}

/// A slot that is always refilled never comes free. So while the first task in the queue finds no place, slots of a
/// lower priority get nothing, and neither does one of a step that has more than its share.
void Executor::refill(const WaitingQueue::Front& blocked, TimePoint now) {
  if (roomy_.empty()) return;
  const Step& needy = *jobs_.at(blocked.job).steps.at(blocked.step);
  const Slot* freeing = slot_to_free(needy);
  const std::size_t even_share = queue_.size() / roomy_.size() + 1;
  for (Slot* slot : roomy_) {
    const Step& step = *slot->step;
    if (slot == freeing || step.forgotten) continue;
    std::size_t room = slot->at_once - std::min(slot->at_once, slot->running);
    for (room += std::min(even_share, room_ahead(*slot, now)); room > 0 && !attempts_.congested(); --room) {
      const auto front = queue_.front_of(*step.order, free_);
      if (!front || (&step != &needy && front->priority < blocked.priority)) break;
      hand_over(*slot, *front, now);
    }
  }
}

const Executor::Slot* Executor::slot_to_free(const Step& needy) const {
  // The oldest, and not the emptiest, so that the choice stays the same until it is free.
  const auto found = std::ranges::find_if(
      roomy_, [&](const Slot* slot) { return needy.slots == 0 || slot->step->slots > needy.slots + 1; });
  return found == roomy_.end() ? nullptr : *found;
}

std::size_t Executor::room_ahead(const Slot& slot, TimePoint now) {
  const Step& step = *slot.step;
  if (slot.recalled || now - slot.last_start > work_ahead || !may_wait_ahead(*step.order)) return 0;
  const double worthwhile = seconds(work_ahead) * slot.at_once / std::max(step.mean_seconds, 1e-6);
  // It grows with the evidence.
  const auto most = static_cast<std::size_t>(std::min<double>({worthwhile, 1.0 * slot.ahead, 1.0 * step.ended}));
  return most - std::min(most, slot.waiting.size());
}

void Executor::hand_over(Slot& slot, const WaitingQueue::Front& front, TimePoint now) {
  Assignment next = queue_.take(front);
  Attempts::Attempt& attempt = attempts_.add(next, now);
  attempt.slot = slot.id;
  const wire::Assign& from = *attempt.run;
  effects_.actions.emplace_back(Start{.fence = next.fence,
                                      .task = next.task,
                                      .attempt = from.attempt,
                                      .step = {attempt.order, &attempt.order->spec},
                                      .input = std::move(next.input),
                                      .folder = slot.folder,
                                      .slot = slot.id,
                                      .depth = from.depth,
                                      .checkpoint = from.checkpoint.value_or("")});
  if (slot.running < slot.at_once) {
    attempt.known = true;
    run(slot, attempt, now);
  } else {
    slot.waiting.push_back(next.fence);
  }
}

TimePoint Executor::recall_stuck(TimePoint now) {
  TimePoint next = never;
  for (Slot* slot : roomy_) {
    if (slot->waiting.empty() || slot->recalled) continue;
    const TimePoint due = slot->last_start + patience_ahead;
    if (due <= now) {
      recall_ahead(*slot);
    } else {
      next = std::min(next, due);
    }
  }
  return next;
}

void Executor::recall_ahead(Slot& slot) {
  if (slot.waiting.empty() || std::exchange(slot.recalled, true)) return;
  for (const Fence fence : slot.waiting) effects_.actions.emplace_back(Recall{fence});
}

}  // namespace dorami::exec
