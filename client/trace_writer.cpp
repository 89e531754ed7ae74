#include "client/trace_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "serialization/json_writer.hpp"

namespace dorami::client {
namespace {

constexpr std::uint64_t most_tasks_with_travel = 20'000;

std::int64_t in_us(double ms) { return std::llround(std::max(ms, 0.0) * 1000); }

void name_track(std::string& out, std::string_view kind, std::uint64_t process, std::uint64_t row,
                std::string_view name) {
  fmt::format_to(std::back_inserter(out), R"(,{}{{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":)", '\n',
                 kind, process, row);
  json::write(out, name);
  out += "}}";
}

}  // namespace

TraceWriter::TraceWriter(const JobStatus& job, Sink sink)
    : sink_(std::move(sink)),
      title_(fmt::format("job {}{}{}", to_string(job.id), job.name.empty() ? "" : ": ", job.name)),
      draws_travel_(job.tasks.total <= most_tasks_with_travel),
      out_(
          R"({"displayTimeUnit":"ms","traceEvents":[{"ph":"M","name":"process_name","pid":1,"args":{"name":"coordinator"}})"),
      last_id_(1) {}

TraceWriter::Process& TraceWriter::process_of(const std::string& worker) {
  const auto known = processes_.find(worker);
  if (known != processes_.end()) return known->second;
  const std::uint64_t id = ++last_id_;
  name_track(out_, "process", id, id, "worker " + worker);
  return processes_[worker] = {{"running", id}, {"sent, not started", id}, {"result on its way", id}};
}

std::uint64_t TraceWriter::add_row(std::uint64_t process, std::string_view title) {
  name_track(out_, "thread", process, ++last_id_, title);
  return last_id_;
}

void TraceWriter::begin_slice(Rows& rows, std::string_view name, std::string_view category, double from_ms,
                              double to_ms) {
  const std::int64_t from = in_us(from_ms);
  const std::int64_t to = std::max(in_us(to_ms), from + 1);
  // The row that has been free for the shortest time, which leaves the others to slices that began earlier.
  const auto later = rows.ends.upper_bound(from);
  const std::uint64_t row =
      later == rows.ends.begin() ? add_row(rows.process, rows.title) : rows.ends.extract(std::prev(later)).mapped();
  rows.ends.emplace(to, row);
  fmt::format_to(std::back_inserter(out_), R"(,{}{{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":)",
                 '\n', rows.process, row, from, to - from, category);
  json::write(out_, name);
  out_ += R"(,"args":{)";
}

void TraceWriter::add_attempt(const AttemptView& attempt) {
  Process& process = process_of(attempt.worker);
  const auto write_task = [&] {
    json::write_entry(out_, "index", attempt.index);
    json::write_entry(out_, "attempt", attempt.attempt);
  };
  const auto write_span = [&](std::string_view name, double from_ms, double to_ms) {
    json::write_entry(out_, name, in_us(to_ms - from_ms));
  };
  // Viewers colour by name, so a step's ordinary attempts share one.
  std::string name = attempt.step;
  if (attempt.resumed) name += " (resumed)";
  if (attempt.state == AttemptState::failed) name += " (failed)";
  if (attempt.state == AttemptState::set_back) name += " (set back)";
  begin_slice(process.slots, name, name_of(attempt.state), attempt.started_ms, attempt.stopped_ms);
  write_task();
  write_span("sent_to_start_us", attempt.sent_ms, attempt.started_ms);
  write_span("return_us", attempt.stopped_ms, attempt.ended_ms);
  if (attempt.error) json::write_entry(out_, "error", *attempt.error);
  out_ += "}}";
  const auto draw_travel = [&](Rows& rows, double from_ms, double to_ms) {
    if (!draws_travel_ || to_ms <= from_ms) return;
    begin_slice(rows, attempt.step, "travel", from_ms, to_ms);
    write_task();
    out_ += "}}";
  };
  draw_travel(process.outward, attempt.sent_ms, attempt.started_ms);
  draw_travel(process.homeward, attempt.stopped_ms, attempt.ended_ms);
}

void TraceWriter::add(std::vector<AttemptView> attempts) {
  std::ranges::stable_sort(attempts, {}, &AttemptView::stopped_ms);
  for (const AttemptView& attempt : attempts) add_attempt(attempt);
  sink_(out_);
  out_.clear();
}

void TraceWriter::finish(double age_ms) {
  Rows rows{"job", 1};
  begin_slice(rows, title_, "job", 0, age_ms);
  sink_(out_ + "}}\n]}\n");
}

}  // namespace dorami::client
