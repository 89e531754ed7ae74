#include "tests/sim/harness/coordinator_host.hpp"

#include <algorithm>
#include <utility>

#include "coordinator/store/recovery.hpp"
#include "coordinator/store/removal.hpp"
#include "serialization/keys.hpp"
#include "tests/sim/harness/show.hpp"

namespace dorami::sim {
namespace {

/// Small, so that most removals take several commits.
constexpr std::uint64_t rows_per_slice = 16;
/// Small, so that most retries are read in several slices.
constexpr std::size_t histories_at_once = 3;

}  // namespace

void CoordinatorHost::start() {
  trace("starts");
  begin_life();
  recover();
}

void CoordinatorHost::kill(Death death) {
  trace("is killed");
  forget_everything(death);
  end_life();
}

void CoordinatorHost::set_disk_full(bool full) {
  trace(full ? "finds its disk full" : "has room again");
  settings_.disk_full = full;
  deliver([this] {
    forget_everything(Death::noticed);
    recover();
  });
}

void CoordinatorHost::recover() {
  auditor_.coordinator_started();
  core_.emplace(settings_, read_snapshot(store_), core::Moment{clock(), wall_origin + world_.now().time_since_epoch()});
  payloads_.emplace(store_);
  store_.scan_keys(keys::under(keys::draft()), [&](std::string_view key) {
    drafts_.insert(JobId{keys::number_in(key)});
    return true;
  });
}

void CoordinatorHost::forget_everything(Death death) {
  if (commit_ && world_.random.chance(0.5)) land_commit();
  for (const auto& [link, connection] : std::exchange(links_, {})) {
    if (death == Death::noticed) connection->send(Way::down, {Packet::Kind::close});
  }
  for (const ConnectionPtr& connection : std::exchange(unaccepted_, {})) {
    connection->send(Way::down, {Packet::Kind::close});
  }
  commit_.reset();
  core_.reset();
  lost_.clear();
  batch_.clear();
  replies_.clear();
  removals_.clear();
  asked_.clear();
  drafts_.clear();
}

core::Core& CoordinatorHost::timed_core() {
  expect(responsive(), "the test asks only a coordinator that can answer");
  core_->set_time({clock(), wall_origin + world_.now().time_since_epoch()});
  return *core_;
}

void CoordinatorHost::arrive(const ConnectionPtr& connection, Packet packet) {
  if (!alive()) {
    if (packet.kind != Packet::Kind::close) connection->send(Way::down, {Packet::Kind::close});
    return;
  }
  if (packet.kind == Packet::Kind::open) unaccepted_.push_back(connection);
  deliver([this, connection, packet = std::move(packet)] { receive(connection, packet); });
}

void CoordinatorHost::receive(const ConnectionPtr& connection, const Packet& packet) {
  if (packet.kind == Packet::Kind::open) {
    std::erase(unaccepted_, connection);
    connection->link = core::LinkId{++last_link_};
    links_[connection->link] = connection;
    timed_core().link_opened(connection->link);
    connection->send(Way::down, {Packet::Kind::open});
  } else if (packet.kind == Packet::Kind::close) {
    if (links_.erase(connection->link) > 0) timed_core().link_closed(connection->link);
  } else if (links_.contains(connection->link)) {
    notice_hello(*connection, packet.bytes);
    timed_core().frame(connection->link, packet.bytes);
  } else {
    connection->send(Way::down, {Packet::Kind::close});
  }
}

void CoordinatorHost::notice_hello(const Connection& connection, std::string_view frame) {
  static const char hello_tag = encode(wire::FromWorker(wire::Hello{})).front();
  if (frame.front() != hello_tag) return;
  lost_.erase(connection.worker_name);
  auditor_.greeted(connection.worker_name, connection.worker_boot);
}

void CoordinatorHost::notice_expiries() {
  for (const WorkerStatus& worker : core_->workers()) {
    const bool expired = worker.state == WorkerState::lost && worker.reason != "it drained and left";
    if (expired && lost_.insert(worker.name).second) auditor_.expired(worker.name);
  }
}

TimePoint CoordinatorHost::step() {
  const TimePoint wake = timed_core().advance();
  core::Effects effects = std::exchange(core_->effects(), {});
  for (const core::Notice& notice : effects.notices) {
    trace(notice.text);
    expect(notice.text.find("bad frame") == std::string::npos, "a worker keeps to the protocol");
  }
  if (effects.tally.workers_expired > 0) notice_expiries();
  for (const core::OutputRequest& wanted : effects.output_requests) {
    effects.sends.push_back({wanted.link, payloads_->outputs(wanted.job, wanted.step, wanted.request)});
  }
  send(std::move(effects.sends));
  for (const core::InputRequest& wanted : effects.input_requests) {
    core_->take_inputs(wanted, payloads_->inputs(wanted.first.job, wanted.first.step, wanted.payload));
  }
  for (const TaskId from : effects.history_requests) {
    core_->take_histories(from, read_histories(store_, from, histories_at_once));
  }
  for (const core::LinkId link : effects.closes) {
    if (const auto closed = links_.extract(link)) closed.mapped()->send(Way::down, {Packet::Kind::close});
  }
  if (!commit_ && !is_idle()) begin_commit();
  return wake;
}

void CoordinatorHost::send(std::vector<core::Send> sends) {
  std::map<core::LinkId, std::string> frames;
  for (core::Send& order : sends) {
    const auto link = links_.find(order.link);
    if (link == links_.end()) continue;
    Connection& connection = *link->second;
    payloads_->fill(std::move(order.message), order.payload, [&](const wire::ToWorker& message) {
      if (std::holds_alternative<wire::Ping>(message)) {
        return connection.send(Way::down, {Packet::Kind::urgent_frame, encode(message)});
      }
      if (world_.tracing) trace("to " + connection.worker_name + ": " + show(message));
      if (const auto* assign = std::get_if<wire::Assign>(&message)) {
        auditor_.assigned(connection.worker_name, connection.worker_boot, *assign);
      }
      std::string& frame = frames[order.link];
      if (frame.size() >= limits::frame_target || (!frame.empty() && world_.random.chance(frame_splits))) {
        connection.send(Way::down, {.bytes = std::exchange(frame, {})});
      }
      encode_to(frame, message);
    });
  }
  for (auto& [link, frame] : frames) {
    links_.at(link)->send(Way::down, {.bytes = std::move(frame), .complete_as_of = world_.now()});
  }
}

void CoordinatorHost::begin_commit() {
  if (!drafts_.empty()) {
    const JobId draft = *drafts_.begin();
    if (store_.get(keys::draft(draft))) {
      erase_draft_slice(store_, batch_, draft, rows_per_slice);
    } else {
      drafts_.erase(draft);
    }
  }
  commit_ = {core_->take_commit(), std::exchange(replies_, {}), std::exchange(removals_, {})};
  std::ranges::move(std::exchange(batch_, {}), std::back_inserter(commit_->commit.batch));
  trace("begins a commit");
  after(commit_time + world_.random.up_to(commit_spread), [this, serial = ++commits_] {
    if (commit_ && serial == commits_) finish_commit();
  });
}

void CoordinatorHost::land_commit() {
  trace("has committed");
  store_.apply(commit_->commit.batch);
  auditor_.committed(commit_->commit);
  for (const JobId job : commit_->removals) {
    auditor_.removed(job);
    drafts_.insert(job);
  }
}

void CoordinatorHost::finish_commit() {
  land_commit();
  for (const Reply& reply : commit_->replies) {
    asked_.erase(asked_.find(reply.job));
    // A later request may have gone into the same commit.
    if (is_busy_with(reply.job)) continue;
    expect(reply.promise(read_record<stored::Summary>(store_, keys::summary(reply.job))),
           "what a user is told is stored");
  }
  commit_.reset();
  timed_core().committed();
}

void CoordinatorHost::answer_after_commit(JobId job, Promise promise) {
  asked_.insert(job);
  replies_.push_back({job, std::move(promise)});
  request_step();
}

JobId CoordinatorHost::submit(JobPlan plan) {
  const JobId job = timed_core().new_job_id();
  if (world_.tracing) trace("submit " + to_string(job) + ": " + show(plan.spec));
  std::string inputs;
  for (std::uint64_t position = 0; position < plan.spec.input_count(); ++position) inputs += input_at(position) + '\0';
  write_inputs(batch_, job, 0, inputs);
  write_bundle(batch_, job, 0, bundle_at(0, plan.spec.bundle_size()));
  expect(!core_->submit(job, {plan.spec, inputs.empty() ? 0 : input_at(0).size()}, {}), "a job is taken");
  auditor_.submitted(job, std::move(plan));
  answer_after_commit(job, [](const auto& stored) { return stored.has_value(); });
  return job;
}

void CoordinatorHost::cancel(JobId job) {
  trace("cancel " + to_string(job));
  auditor_.cancelled(job);
  timed_core().cancel(job);
  answer_after_commit(job, [](const auto& stored) { return !stored || has_ended(stored->state); });
}

void CoordinatorHost::pause(JobId job) {
  trace("pause " + to_string(job));
  timed_core().pause(job);
  answer_after_commit(job, [](const auto& stored) { return !stored || stored->state != JobState::running; });
}

void CoordinatorHost::resume(JobId job) {
  trace("resume " + to_string(job));
  timed_core().resume(job);
  answer_after_commit(job, [](const auto& stored) { return !stored || stored->state != JobState::paused; });
}

void CoordinatorHost::change(JobId job, const JobChange& change) {
  trace("change " + to_string(job));
  auditor_.changed(job, change);
  timed_core().change(job, change);
  answer_after_commit(job, [change](const auto& stored) {
    return !stored || has_ended(stored->state) ||
           (stored->priority == change.priority.value_or(stored->priority) &&
            (!change.limit || stored->limit.value_or(0) == *change.limit));
  });
}

std::optional<stored::Summary> CoordinatorHost::ended_summary(JobId job) {
  if (timed_core().holds(job) || is_busy_with(job)) return std::nullopt;
  return read_record<stored::Summary>(store_, keys::summary(job));
}

void CoordinatorHost::retry(JobId job) {
  const auto before = ended_summary(job);
  if (!before) return;
  trace("retry " + to_string(job));
  expect(!core_->retry(read_job(store_, job)), "a retry is taken");
  answer_after_commit(job, [floor = before->floor](const auto& stored) {
    return stored && (stored->floor > floor || stored->failed + stored->unended() == 0);
  });
}

void CoordinatorHost::remove(JobId job) {
  const auto summary = ended_summary(job);
  if (!summary) return;
  trace("remove " + to_string(job));
  remove_job(batch_, *summary);
  removals_.push_back(job);
  answer_after_commit(job, [](const auto& stored) { return !stored; });
}

void CoordinatorHost::drain(const std::string& worker, std::optional<Duration> grace) {
  const auto error = timed_core().drain(worker, grace);
  trace("drain " + worker + (error ? std::string(": ") + error->what() : ""));
  request_step();
}

}  // namespace dorami::sim
