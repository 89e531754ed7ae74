#include "worker/executor/executor.hpp"

#include <algorithm>

#include "common/overloaded.hpp"

namespace dorami::exec {

Executor::Executor(wire::Hello self, Duration grace, SharesFolder shares_folder)
    : self_(std::move(self)), grace_(grace), shares_folder_(std::move(shares_folder)), free_(self_.resources) {}

void Executor::handle(Event&& event, TimePoint now) {
  if (done_) return;
  std::visit(Overloaded{
                 [&](LinkOpened) { open_link(now); },
                 [&](LinkClosed) { lose_link(now); },
                 [&](Received& received) { receive(std::move(received.message), now); },
                 [&](StopRequested) {
                   const bool again = std::exchange(stop_requested_, true);
                   drain(again ? Duration{} : grace_, now);
                   if (again) drain_->hurried_at = std::min(drain_->hurried_at, now);
                 },
                 [&](Ended& ended) { end(std::move(ended), now); },
                 [&](Room& room) { set_room(room); },
                 [&](Entered& entered) { enter(entered, now); },
                 [&](Withdrawn& withdrawn) { withdraw(withdrawn, now); },
                 [&](Restart& order) { restart(std::move(order), now); },
                 [&](FolderLacks& lacks) {
                   if (const auto job = owner(lacks.folder)) downloads_.add(*job, lacks.folder, lacks.extents);
                 },
                 [&](FolderWritten written) { downloads_.written(written.size); },
                 [&](FolderReady ready) { folder_ready(ready.folder); },
                 [&](FolderFailed& failure) { folder_failed(failure, now); },
                 [&](FolderKept kept) { ++folders_.at(kept.folder).users; },
                 [&](FolderLeft left) { release(left.folder); },
                 [&](wire::Probed& probed) {
                   if (joined()) effects_.messages.emplace_back(std::move(probed));
                 },
                 [&](auto& about_attempt) { attempts_.on(std::move(about_attempt), now); },
             },
             event);
}

Effects Executor::step(TimePoint now) {
  Effects effects;
  step(now, effects);
  return effects;
}

void Executor::step(TimePoint now, Effects& effects) {
  if (!done_) decide(now);
  std::swap(effects, effects_);
  effects_.pongs.clear();
  effects_.messages.clear();
  effects_.actions.clear();
  effects_.changes.clear();
  effects_.wake = never;
}

void Executor::decide(TimePoint now) {
  notice_silence(now);
  attempts_.expire(now);
  if (drain_ && drain_->interrupt_at <= now) {
    drain_->interrupt_at = never;
    attempts_.interrupt_all(now);
    prune_again(now);
  }
  queue_.open_keys(now);
  start_again(now);
  TimePoint wake = never;
  if (joined()) {
    start_tasks(now);
    attempts_.pump();
    wake = send(now);
  }
  attempts_.spill();
  wake = std::min(wake, recall_stuck(now));
  if (waiting() > 0) wake = std::min(wake, queue_.next_opening());
  if (drain_) wake = std::min(wake, slots_.empty() && again_.empty() ? leave(now) : drain_->interrupt_at);
  if (!done_) effects_.wake = std::min({wake, silent_at(), attempts_.next_deadline()});
}

void Executor::open_link(TimePoint now) {
  lose_link(now);
  link_ = LinkState::greeting;
  last_heard_ = now;
  wire::Hello hello = self_;
  hello.draining = draining();
  hello.held = attempts_.held(now);
  for (const auto& [id, job] : jobs_) hello.jobs.push_back(id);
  effects_.messages.emplace_back(std::move(hello));
}

void Executor::lose_link(TimePoint now) {
  if (joined()) link_since_ = now;
  link_ = LinkState::down;
  give_back_all(now);
  downloads_.rewind();
  returned_.clear();
  effects_.pongs.clear();
  effects_.messages.clear();
  send_by_ = never;
}

void Executor::hang_up(std::string reason, TimePoint now) {
  lose_link(now);
  effects_.actions.emplace_back(HangUp{std::move(reason)});
}

TimePoint Executor::silent_at() const { return link_ == LinkState::down ? never : last_heard_ + worker_timeout_ / 2; }

void Executor::notice_silence(TimePoint now) {
  if (silent_at() <= now) hang_up("heard nothing for " + format_duration(worker_timeout_ / 2), now);
}

void Executor::receive(wire::ToWorker&& message, TimePoint now) {
  // Before the message counts as a sign of life: after a freeze, it has lain in a buffer for who knows how long.
  notice_silence(now);
  if (link_ == LinkState::down) return;
  last_heard_ = now;
  if (link_ == LinkState::leaving) return;
  const bool opens = std::holds_alternative<wire::Welcome>(message);
  const bool any_time = std::holds_alternative<wire::Ping>(message) || std::holds_alternative<wire::Refusal>(message);
  if (!any_time && opens == joined()) return hang_up("the coordinator sent a message out of turn", now);

  std::visit(Overloaded{
                 [&](const wire::Welcome& greeting) { welcome(greeting, now); },
                 [&](const wire::Refusal& refusal) {
                   quit(Error(Fault::conflict, "the coordinator refused this worker: " + refusal.reason));
                 },
                 [&](wire::Ping ping) { effects_.pongs.push_back({ping.serial}); },
                 [&](wire::JobOrder order) { add_job(std::move(order), now); },
                 [&](wire::StepOrder order) { add_step(std::move(order), now); },
                 [&](wire::Assign run) { assign(std::move(run), now); },
                 [&](const wire::Recall& order) { recall(order.fences, now); },
                 [&](const wire::Drop& order) { drop(order.fences, now); },
                 [&](wire::Reprioritise change) { queue_.reprioritise(change.job, change.priority); },
                 [&](wire::Forget order) { forget(order.job, now); },
                 [&](wire::Ack ack) { acknowledge(ack.serial, now); },
                 [&](wire::FileData data) {
                   if (auto write = downloads_.receive(std::move(data), now)) {
                     effects_.actions.emplace_back(std::move(*write));
                   }
                 },
                 [&](wire::Probe probe) { effects_.actions.emplace_back(Probe{std::move(probe.target)}); },
                 [&](wire::Outputs outputs) { attempts_.on(std::move(outputs), now); },
                 [&](wire::Drain order) { drain(order.grace.value_or(grace_), now); },
             },
             std::move(message));
}

bool Executor::accepts_epoch(Fence fence, TimePoint now) {
  const auto epoch = static_cast<std::uint32_t>(number(fence) >> 32);
  if (epoch < epoch_) {
    older_since_ = std::min(older_since_, now);
    if (now - older_since_ < restore_after) return false;
  }
  epoch_ = epoch;
  older_since_ = never;
  return true;
}

void Executor::welcome(const wire::Welcome& welcome, TimePoint now) {
  link_ = LinkState::joined;
  worker_timeout_ = welcome.worker_timeout;
  drop(welcome.dropped, now);
  for (const JobId job : welcome.forgotten) forget(job, now);
  attempts_.replay();
  // The drain may have begun after the Hello.
  if (drain_) effects_.messages.emplace_back(wire::Draining{});
}

TimePoint Executor::send(TimePoint now) {
  std::vector<wire::FromWorker>& messages = effects_.messages;
  if (!returned_.empty()) messages.emplace_back(wire::Returned{std::exchange(returned_, {})});
  downloads_.ask(messages, now);
  if (!attempts_.has_news()) return never;
  send_by_ = std::min(send_by_, now + time_to_gather());
  if (now < send_by_ && messages.empty() && !attempts_.has_urgent_news()) return send_by_;
  attempts_.send_news(messages, now);
  send_by_ = never;
  return never;
}

/// Each report costs the coordinator a commit, and whoever follows the job a request.
Duration Executor::time_to_gather() const {
  if (slots_.size() < self_.slots || !typical_duration_ || queue_.size() <= tasks_running_) return {};
  const double between_ends =
      seconds(*typical_duration_) / static_cast<double>(std::max<std::uint64_t>(tasks_running_, 1));
  // Half of the queue, and one task for each that runs, are left to cover the trip that brings more.
  const double spare =
      std::min(between_ends * static_cast<double>(queue_.size() - tasks_running_) / 2, seconds(limits::report_delay));
  // Waiting pays only if several reports are likely to come meanwhile.
  return spare < 4 * between_ends ? Duration{} : scaled(1s, spare);
}

void Executor::drain(Duration grace, TimePoint now) {
  if (!drain_) {
    drain_ = Drain{};
    if (joined()) effects_.messages.emplace_back(wire::Draining{});
    give_back_all(now);
  }
  drain_->interrupt_at = std::min(drain_->interrupt_at, now + grace);
}

TimePoint Executor::leave(TimePoint now) {
  drain_->idle_since = std::min(drain_->idle_since, now);
  if (joined() && attempts_.empty()) {
    effects_.messages.emplace_back(wire::Goodbye{});
    link_ = LinkState::leaving;
    link_since_ = now;
  }
  TimePoint quit_at = never;
  if (link_ == LinkState::leaving) {
    quit_at = link_since_ + farewell;
  } else if (link_ == LinkState::down && attempts_.empty()) {
    quit_at = now;
  } else if (!joined()) {
    quit_at = std::max(drain_->idle_since, link_since_) + farewell_without_link;
  }
  if (drain_->hurried_at != never) {
    quit_at = std::min(quit_at, std::max(drain_->idle_since, drain_->hurried_at) + farewell);
  }
  if (quit_at <= now) quit(std::nullopt);
  return quit_at;
}

void Executor::quit(std::optional<Error> error) {
  done_ = true;
  effects_.actions.emplace_back(Quit{std::move(error)});
}

}  // namespace dorami::exec
