#include <fmt/core.h>

#include <algorithm>

#include "worker/executor/attempts.hpp"

namespace dorami::exec {

bool Attempts::congested() const {
  constexpr std::uint64_t outbox_limit = 4 * Window::largest;
  return attempts_.size() >= limits::attempts_per_worker || outbox_.bytes() >= outbox_limit;
}

std::vector<wire::Held> Attempts::held(TimePoint now) const {
  std::vector<wire::Held> list;
  list.reserve(attempts_.size());
  for (const auto& [fence, attempt] : attempts_) {
    list.push_back({fence, attempt.task, attempt.run->attempt, now - attempt.started, attempt.run->key});
  }
  std::ranges::sort(list, {}, &wire::Held::fence);
  return list;
}

void Attempts::give_turn(Attempt& attempt) {
  if (!std::exchange(attempt.in_turns, true)) turns_.push_back(attempt.fence);
}

void Attempts::pump() {
  while (!turns_.empty() && !reading_ && outbox_.has_room()) {
    Attempt* attempt = find(turns_.front());
    turns_.pop_front();
    if (attempt == nullptr) continue;
    attempt->in_turns = false;
    if (report_next(*attempt)) give_turn(*attempt);
  }
}

bool Attempts::report_next(Attempt& attempt) {
  Save* save = attempt.saves_reported < attempt.saves.size() ? &attempt.saves[attempt.saves_reported] : nullptr;
  if (save != nullptr && save->checkpoint.output_size == attempt.output.taken()) {
    ++attempt.saves_reported;
    report_spawns(save->spawns);
    report_bulk(attempt, std::move(save->checkpoint));
    return true;
  }
  // The log goes first, since it is short and the output may not be.
  StreamBuffer& buffer = attempt.log.due() ? attempt.log : attempt.output.due() ? attempt.output : attempt.files;
  if (!buffer.due()) return false;
  const std::uint64_t end =
      save != nullptr && &buffer == &attempt.output ? save->checkpoint.output_size : buffer.size();
  if (buffer.spooled()) {
    const ReadSpool read = buffer.request_piece(end);
    reading_ = read.spool;
    actions_.emplace_back(read);
  } else {
    report_bulk(attempt, buffer.take_piece(end));
  }
  return true;
}

void Attempts::on(SpoolRead read, TimePoint /*now*/) {
  if (reading_ != read.spool) return;
  reading_.reset();
  Attempt& attempt = attempts_.at(read.spool.fence);
  report_bulk(attempt, attempt.buffer(read.spool.stream).take_piece(std::move(read.bytes), actions_));
}

void Attempts::report_bulk(Attempt& attempt, Report report) {
  outbox_.add(std::move(report));
  attempt.sent_bulk = urgent_ = true;
  try_finish(attempt);
}

void Attempts::report_spawns(std::vector<wire::Spawn>& spawns) {
  for (wire::Spawn& spawn : std::exchange(spawns, {})) outbox_.add(std::move(spawn));
}

void Attempts::spill() {
  for (const Fence fence : overflowing_) {
    if (Attempt* attempt = find(fence)) {
      attempt->output.spill(actions_);
      attempt->log.spill(actions_);
      attempt->files.spill(actions_);
    }
  }
  overflowing_.clear();
}

void Attempts::try_finish(Attempt& attempt) {
  if (!attempt.exit || attempt.finished || attempt.saves_reported < attempt.saves.size()) return;
  if (!attempt.output.fits_inline() || !attempt.log.fits_inline() || !attempt.files.fits_inline()) return;
  const Exit& outcome = attempt.outcome();
  wire::Finished report{attempt.fence, outcome.ending, attempt.exit->code, outcome.error, attempt.took};
  if (!attempt.dropped) {
    report.output = attempt.output.take_tail();
    report.log = attempt.log.take_tail();
    report.files = attempt.files.take_tail();
  }
  if (!report.succeeded()) {
    if (report.error.empty()) report.error = fmt::format("exited with code {}", report.exit_code);
    if (!attempt.verdict) report.retry_after = attempt.retry_after;
    urgent_ = urgent_ || attempt.order->may_give_up || report.retry_after;
  } else if (attempt.brood) {
    report_spawns(attempt.brood->spawns);
  }
  attempt.finished = true;
  attempt.checkpoint.reset();
  attempt.brood.reset();
  if (!attempt.sent_bulk && !unannounced_.empty() && unannounced_.back() == attempt.fence) unannounced_.pop_back();
  outbox_.add(std::move(report));
}

bool Attempts::has_news() const {
  return outbox_.unsent_bytes() > 0 || !unannounced_.empty() || !progressed_.empty() || reads_sent_ < reads_made_;
}

void Attempts::send_news(std::vector<wire::FromWorker>& messages, TimePoint now) {
  // A start is told before its attempt's pieces, but otherwise after the ends that made room for it.
  const auto tell_starts = [&](bool with_bulk) {
    for (const Fence fence : unannounced_) {
      Attempt* attempt = find(fence);
      if (attempt == nullptr || (attempt->is_waiting() && !attempt->known)) continue;
      if (attempt->sent_bulk == with_bulk && (with_bulk || !attempt->finished)) {
        attempt->known = true;
        messages.emplace_back(wire::Started{fence, now - attempt->started});
      }
    }
  };
  tell_starts(true);
  outbox_.send(messages, now);
  tell_starts(false);
  for (auto read = reads_.upper_bound(std::exchange(reads_sent_, reads_made_)); read != reads_.end(); ++read) {
    messages.emplace_back(read->second.request);
  }
  for (const Fence fence : progressed_) {
    const Attempt* attempt = find(fence);
    if (attempt != nullptr && !attempt->exit && !attempt->dropped) messages.emplace_back(*attempt->progress);
  }
  unannounced_.clear();
  progressed_.clear();
  urgent_ = false;
}

void Attempts::replay() {
  outbox_.rewind([&](Fence fence) { return attempts_.at(fence).dropped; });
  unannounced_.clear();
  if (!reads_.empty()) reads_sent_ = 0;
  for (auto& [fence, attempt] : attempts_) {
    if (attempt.progress) progressed_.insert(fence);
    if (attempt.dropped) {
      // Its Finished went with its other reports, and the coordinator still needs one to free the slot.
      attempt.finished = false;
      try_finish(attempt);
    }
  }
  urgent_ = true;
}

std::vector<std::pair<JobId, Fence>> Attempts::acknowledge(std::uint64_t serial, TimePoint now) {
  std::vector<std::pair<JobId, Fence>> watched;
  while (std::optional<Report> report = outbox_.pop_acknowledged(serial, now)) {
    if (const auto* finished = std::get_if<wire::Finished>(&*report)) {
      const auto entry = attempts_.find(finished->fence);
      const wire::StepOrder& order = *entry->second.order;
      if (order.may_give_up) watched.emplace_back(order.job, finished->fence);
      attempts_.erase(entry);
    } else if (auto* saved = std::get_if<wire::Checkpoint>(&*report)) {
      Attempt& attempt = attempts_.at(saved->fence);
      if (attempt.dropped) continue;
      answer({attempt.saves.front().call});
      attempt.saves.erase(attempt.saves.begin());
      --attempt.saves_reported;
      attempt.checkpoint = std::move(saved->bytes);
      attempt.last_active = now;
      set_timer(attempt);
    }
  }
  return watched;
}

}  // namespace dorami::exec
