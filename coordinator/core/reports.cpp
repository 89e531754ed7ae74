#include "coordinator/core/reports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/events.hpp"
#include "coordinator/core/membership.hpp"
#include "coordinator/core/nearness.hpp"
#include "coordinator/core/spawning.hpp"
#include "serialization/keys.hpp"

namespace dorami::core {
namespace {

/// Far above any real stream, and far enough below 2^64 that sums of sizes can't wrap.
constexpr std::uint64_t largest_offset = std::uint64_t{1} << 50;

void require(bool holds, const char* what) {
  if (!holds) throw Error(Fault::bad_input, what);
}

/// The attempt that a report is about, or null if the report is to be refused.
Flight* reporting_flight(State& state, Worker& worker, Fence fence) {
  start_attempt(state, worker, fence, {});
  Flight* flight = worker.find(fence);
  return flight != nullptr && flight->step != nullptr ? flight : nullptr;
}

void on(State&, Worker&, const wire::Hello&) { require(false, "it said Hello twice"); }

void on(State& state, Worker& worker, const wire::Pong& pong) { on_pong(state, worker, pong.serial); }

void on(State& state, Worker& worker, const wire::Started& started) {
  start_attempt(state, worker, started.fence, std::max(started.ago, Duration{}));
}

void on(State& state, Worker& worker, wire::Piece piece) {
  require(!piece.bytes.empty() && piece.bytes.size() <= limits::piece && piece.offset < largest_offset,
          "a piece of output is out of bounds");
  const Flight* flight = reporting_flight(state, worker, piece.fence);
  if (flight == nullptr || state.settings.disk_full) return;
  store_piece(state, *flight, std::move(piece));
}

void on(State& state, Worker& worker, wire::Checkpoint checkpoint) {
  require(checkpoint.bytes.size() <= limits::checkpoint && checkpoint.output_size < largest_offset,
          "a checkpoint is out of bounds");
  Flight* flight = reporting_flight(state, worker, checkpoint.fence);
  if (flight == nullptr || state.settings.disk_full) return;
  stored::History& history = claim_task(state, worker, *flight);
  if (auto refusal = commit_spawns(state, worker, *flight)) {
    return abort_attempt(state, worker, *flight, std::move(*refusal));
  }
  history.has_checkpoint = true;
  history.losses = 0;
  if (!history.kept.empty() && history.kept.back().fence == checkpoint.fence) history.kept.pop_back();
  if (checkpoint.output_size > 0) history.kept.push_back({checkpoint.fence, checkpoint.output_size});
  state.batch.emplace_back(Put{keys::checkpoint(flight->task), std::move(checkpoint.bytes)});
  write_history(state, *flight->step, flight->task.index);
  ++state.effects.tally.checkpoints;
  announce(state, EventType::task_checkpointed, *flight, worker.name());
}

void on(State& state, Worker& worker, const wire::Progress& progress) {
  if (Flight* flight = reporting_flight(state, worker, progress.fence)) {
    worker.amend(*flight, [&] { flight->progress = {progress.done, progress.total}; });
  }
}

void on(State& state, Worker& worker, wire::Finished finished) {
  for (const wire::Tail* tail : {&finished.output, &finished.log, &finished.files}) {
    require(tail->bytes.size() <= limits::inline_output && tail->offset < largest_offset, "a result is out of bounds");
  }
  require(finished.took >= Duration{}, "a result has a negative duration");
  finished.error.resize(std::min<std::size_t>(finished.error.size(), limits::inline_output));
  if (state.settings.disk_full && reporting_flight(state, worker, finished.fence) != nullptr) return;
  finish_attempt(state, worker, std::move(finished));
}

void on(State& state, Worker& worker, const wire::Returned& returned) {
  for (const Fence fence : returned.fences) give_back(state, worker, fence);
}

void on(State& state, Worker& worker, const wire::Mark& mark) {
  if (!state.settings.disk_full) state.send_after_commit(worker, wire::Ack{mark.serial});
}

void on(State& state, Worker& worker, const wire::Fetch& fetch) {
  const Job* job = state.live_job(fetch.job);
  if (job == nullptr) return;
  require(
      fetch.size <= limits::piece && fetch.offset <= job->bundle_size && fetch.size <= job->bundle_size - fetch.offset,
      "it asked for bytes outside a job's files");
  worker.link_estimate.count_bytes(fetch.size);
  state.effects.sends.push_back({worker.link, wire::FileData{fetch.job, fetch.offset}, {{fetch.offset, fetch.size}}});
}

void on(State& state, Worker& worker, const wire::Draining&) {
  worker.draining = true;
  worker.drain_order.reset();
  state.survey_at = state.now;
  state.fleet.reindex(worker, state.now);
  announce(state, EventType::worker_draining, worker);
  state.inform(fmt::format("worker {} is draining", worker.name()));
}

void on(State& state, Worker& worker, const wire::Goodbye&) {
  // What was still on its way to it never started.
  while (!worker.queued.empty()) give_back(state, worker, worker.queued.begin()->first);
  announce(state, EventType::worker_left, worker);
  state.inform(fmt::format("worker {} has left", worker.name()));
  give_up(state, worker, "it drained and left");
}

void on(State& state, Worker& worker, wire::Spawn spawn) {
  require(spawn.offset < largest_offset && spawn.depth < std::numeric_limits<std::uint32_t>::max(),
          "a spawn is out of bounds");
  if (reporting_flight(state, worker, spawn.fence) == nullptr || state.settings.disk_full) return;
  PendingSpawns& pending = worker.spawns[spawn.fence];
  for (const std::string& input : spawn.inputs) pending.bytes += input.size() + 1;
  // The worker holds tasks to the limit itself; this leaves room for tags.
  require(pending.bytes <= 2 * limits::spawn_bytes, "an attempt spawned too much");
  pending.items.push_back(std::move(spawn));
}

void on(State& state, Worker& worker, const wire::Concurrency& concurrency) {
  require(concurrency.tasks >= 1 && concurrency.tasks <= limits::handler_tasks, "a handler takes too many tasks");
  const Job* job = state.live_job(concurrency.job);
  if (job == nullptr || concurrency.step >= job->steps.size()) return;
  const auto& profile = job->steps[concurrency.step].profile;
  profile->set_sharing(concurrency.tasks);
  for (Flights* flights : {&worker.running, &worker.queued}) {
    for (auto& entry : *flights) {
      Flight& flight = entry.second;
      if (flight.step == nullptr || flight.step->profile != profile) continue;
      worker.amend(flight, [&] { flight.sharing = concurrency.tasks; });
    }
  }
}

void on(State& state, Worker& worker, wire::Probed probed) { on_probed(state, worker, std::move(probed)); }

void on(State& state, Worker& worker, wire::ReadOutputs request) {
  const auto refuse = [&](std::string why) {
    state.send(worker, wire::Outputs{.request = request.request, .error = std::move(why)});
  };
  const Flight* flight = reporting_flight(state, worker, request.fence);
  if (flight == nullptr) return refuse("this attempt is cancelled or superseded");
  const StepSpec& own = *flight->step->spec;
  const Step* step = flight->step->job->step_named(request.step);
  if (step == nullptr) return refuse(fmt::format("the job has no step '{}'", request.step));
  if (std::ranges::find(own.needs, step->index) == own.needs.end()) {
    return refuse(fmt::format("step {} does not need {}: add it to its needs", own.name, request.step));
  }
  state.effects.output_requests.push_back({worker.link, flight->task.job, step->index, std::move(request)});
}

}  // namespace

void on_report(State& state, Worker& worker, wire::FromWorker message) {
  std::visit([&](auto& report) { on(state, worker, std::move(report)); }, message);
}

}  // namespace dorami::core
