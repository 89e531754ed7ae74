#include "coordinator/core/reports.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/membership.hpp"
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
  const TaskId task = flight->task;
  stored::PieceEntry entry{task.step,   task.index,   flight->attempt,
                           piece.fence, piece.stream, {piece.offset, piece.bytes.size()}};
  if (const Task* known = flight->step->find(task.index); known != nullptr && piece.stream == Stream::output) {
    for (const stored::Segment& kept : known->history.kept) entry.base += kept.fence == piece.fence ? 0 : kept.size;
  }
  state.batch.emplace_back(
      Put{keys::part(keys::stream(task, piece.fence, piece.stream), entry.bytes), std::move(piece.bytes)});
  flight->step->job->add_to_feed(entry, state.batch);
  state.unflushed.insert(task.job);
}

void on(State& state, Worker& worker, wire::Checkpoint checkpoint) {
  require(checkpoint.bytes.size() <= limits::checkpoint && checkpoint.output_size < largest_offset,
          "a checkpoint is out of bounds");
  const Flight* flight = reporting_flight(state, worker, checkpoint.fence);
  if (flight == nullptr || state.settings.disk_full) return;
  stored::History& history = claim_task(state, worker, *flight);
  history.has_checkpoint = true;
  history.losses = 0;
  if (!history.kept.empty() && history.kept.back().fence == checkpoint.fence) history.kept.pop_back();
  if (checkpoint.output_size > 0) history.kept.push_back({checkpoint.fence, checkpoint.output_size});
  state.batch.emplace_back(Put{keys::checkpoint(flight->task), std::move(checkpoint.bytes)});
  write_history(state, *flight->step, flight->task.index);
  ++state.effects.tally.checkpoints;
}

void on(State& state, Worker& worker, const wire::Progress& progress) {
  if (Flight* flight = reporting_flight(state, worker, progress.fence)) {
    worker.amend(*flight, [&] { flight->progress = {progress.done, progress.total}; });
  }
}

void on(State& state, Worker& worker, wire::Finished finished) {
  for (const wire::Tail* tail : {&finished.output, &finished.log}) {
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
  state.effects.sends.push_back({worker.link, wire::FileData{fetch.job, fetch.offset}, fetch.offset, fetch.size});
}

void on(State& state, Worker& worker, const wire::Draining&) {
  worker.draining = true;
  worker.drain_order.reset();
  state.fleet.reindex(worker, state.now);
  state.inform(fmt::format("worker {} is draining", worker.name()));
}

void on(State& state, Worker& worker, const wire::Goodbye&) {
  // What was still on its way to it never started.
  while (!worker.queued.empty()) give_back(state, worker, worker.queued.begin()->first);
  state.inform(fmt::format("worker {} has left", worker.name()));
  give_up(state, worker, "it drained and left");
}

void on(State&, Worker&, const wire::Spawn&) {}
void on(State&, Worker&, const wire::Concurrency&) {}
void on(State&, Worker&, const wire::Probed&) {}
void on(State&, Worker&, const wire::ReadOutputs&) {}

}  // namespace

void on_report(State& state, Worker& worker, wire::FromWorker message) {
  std::visit([&](auto& report) { on(state, worker, std::move(report)); }, message);
}

}  // namespace dorami::core
