#include "coordinator/store/job_insight.hpp"

#include <algorithm>
#include <span>

#include "coordinator/store/recovery.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

constexpr std::size_t needs_listed = 100;
constexpr std::size_t command_shown = 200;
constexpr std::size_t error_shown = 256;
// What one page may cost, since the event loop reads it.
constexpr std::size_t attempts_per_page = 4000;
constexpr std::size_t entries_per_page = 4096;
constexpr std::size_t outcomes_per_page = 4096;

/// Cuts between characters.
std::string start_of(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  while (most > 0 && (text[most] & 0xC0) == 0x80) --most;
  return std::string(text.substr(0, most)) + "…";
}

std::string command_of(const StepSpec& step) {
  std::string line;
  for (const std::string& word : step.run) {
    if (line.size() > command_shown) break;
    line.append(line.empty() ? "" : " ").append(word, 0, command_shown + 1);
  }
  return start_of(line, command_shown);
}

/// Returns how many records it read.
std::size_t count_outcomes(Reader& reader, JobId job, StepIndex step, TaskCounts& counts) {
  std::size_t records = 0;
  reader.scan({keys::outcomes(job, step, 0), keys::outcomes(job, step + 1, 0)}, Order::ascending,
              [&](std::string_view, std::string_view value) {
                const auto outcomes = decode<stored::Outcomes>(value);
                for (const stored::Interval span : outcomes.succeeded) counts.succeeded += span.count;
                for (const stored::Interval span : outcomes.failed) counts.failed += span.count;
                ++records;
                return true;
              });
  return records;
}

AttemptView attempt_with(AttemptView view, const stored::Timing& timing, Duration stopped, std::string_view error) {
  view.sent_ms = in_ms(timing.sent);
  view.started_ms = in_ms(timing.started);
  view.stopped_ms = in_ms(std::min(stopped, timing.ended));
  view.ended_ms = in_ms(timing.ended);
  view.resumed = timing.resumed;
  if (!error.empty()) view.error = start_of(error, error_shown);
  return view;
}

/// Adds the attempts that one entry of the feed stands for. Returns how many bytes that took to read.
std::size_t add_attempts(Reader& reader, const JobHistory::Layout& layout, std::uint64_t serial,
                         const stored::FeedEntry& entry, std::vector<AttemptView>& attempts) {
  if (const auto* setback = std::get_if<stored::SetbackEntry>(&entry)) {
    attempts.push_back(attempt_with({layout.spec.steps.at(setback->step).name, setback->index, setback->attempt,
                                     setback->worker, AttemptState::set_back},
                                    setback->timing, setback->timing.ended, setback->error));
  }
  const auto* announced = std::get_if<stored::ResultsEntry>(&entry);
  if (announced == nullptr) return 0;
  const auto bytes = reader.get(keys::with(keys::results(layout.job, announced->step, announced->page), serial));
  if (!bytes) throw no_such_job(layout.job);
  for (stored::Result& result : decode<stored::Results>(*bytes).items) {
    // The worker timed it, unless it was lost or stopped from here.
    const bool is_timed = result.succeeded() || result.took > Duration{};
    attempts.push_back(attempt_with(
        {layout.spec.steps.at(announced->step).name, result.index, result.attempts, std::move(result.worker),
         result.succeeded() ? AttemptState::succeeded : AttemptState::failed},
        result.timing, is_timed ? result.timing.started + result.took : result.timing.ended, result.error));
  }
  return bytes->size();
}

}  // namespace

StepList read_steps(Reader& reader, JobHistory& history, JobId job, const StepQuery& query) {
  const stored::Summary summary = read_summary(reader, job);
  const std::vector<StepSpec>& steps = history.layout_of(job).spec.steps;
  StepList list{.count = steps.size()};
  std::size_t records = 0;
  for (std::uint64_t at = query.first; at < steps.size(); ++at) {
    if (list.items.size() == query.limit || records >= outcomes_per_page) {
      list.next = std::to_string(at);
      break;
    }
    const auto index = static_cast<StepIndex>(at);
    const StepSpec& spec = steps[index];
    StepStatus& step =
        list.items.emplace_back(StepStatus{spec.name, command_of(spec), {}, spec.needs.size(), spec.when});
    for (const StepIndex need : std::span(spec.needs).first(std::min(spec.needs.size(), needs_listed))) {
      step.needs.push_back(steps.at(need).name);
    }
    TaskCounts& tasks = step.tasks;
    if (steps.size() == 1) {
      tasks = status_of(summary).tasks;
    } else {
      const stored::StepRecord record = history.read_step(job, index);
      tasks = {.total = spec.task_count() + record.spawned - record.duplicates, .duplicates = record.duplicates};
      records += count_outcomes(reader, job, index, tasks);
      // A commit may have landed between the two reads.
      tasks.total = std::max(tasks.total, tasks.succeeded + tasks.failed);
      (record.skipped             ? tasks.skipped
       : has_ended(summary.state) ? tasks.cancelled
                                  : tasks.waiting) = tasks.total - tasks.succeeded - tasks.failed;
    }
    if (const auto running = query.running.find(index); running != query.running.end()) {
      tasks.running = std::min(running->second, tasks.waiting);
      tasks.waiting -= tasks.running;
    }
  }
  return list;
}

AttemptPage read_attempts(Reader& reader, JobHistory& history, JobId job, const AttemptQuery& query) {
  const stored::Summary summary = read_summary(reader, job);
  const JobHistory::Layout& layout = history.layout_of(job);
  AttemptPage page{.age_ms = in_ms(summary.ended_at.value_or(query.now) - summary.submitted_at)};
  const std::size_t wanted = std::min<std::uint64_t>(query.last.value_or(attempts_per_page), attempts_per_page);
  std::uint64_t next = query.after.value_or(0);
  if (next >= summary.feed_size) return page;
  std::size_t entries = 0;
  std::size_t bytes = 0;
  reader.scan({keys::feed(job, next), keys::feed(job, summary.feed_size)},
              query.last ? Order::descending : Order::ascending, [&](std::string_view key, std::string_view value) {
                const auto before = static_cast<std::ptrdiff_t>(page.items.size());
                bytes +=
                    add_attempts(reader, layout, keys::number_in(key), decode<stored::FeedEntry>(value), page.items);
                if (query.last) std::reverse(page.items.begin() + before, page.items.end());
                next = keys::number_in(key) + 1;
                return page.items.size() < wanted && ++entries < entries_per_page && bytes < 4 * MiB;
              });
  if (query.last) {
    page.items.resize(std::min(page.items.size(), wanted));
    std::ranges::reverse(page.items);
  } else if (next < summary.feed_size) {
    if (page.items.empty() && entries == 0) throw no_such_job(job);
    page.next = std::to_string(next);
  }
  return page;
}

}  // namespace dorami
