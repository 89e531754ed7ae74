#include "coordinator/store/job_history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/overloaded.hpp"
#include "common/text.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

using stored::Outcomes;
using stored::Results;

constexpr std::size_t cached_layouts = 16;
// What one page may cost, since the event loop reads it.
constexpr std::uint64_t page_bytes = 1 * MiB;
constexpr std::uint64_t page_records = 2048;
constexpr std::size_t page_items = 2000;
constexpr std::size_t page_tasks = 8192;

std::uint64_t size_of(const TaskResult& result) {
  const auto size = [](const std::optional<Bytes>& bytes) { return bytes ? bytes->value.size() : 0; };
  return size(result.input) + size(result.output) + size(result.log);
}

bool covers(const std::vector<stored::Interval>& intervals, TaskIndex index) {
  const auto next = std::ranges::upper_bound(intervals, index, {}, &stored::Interval::end);
  return next != intervals.end() && next->first <= index;
}

Outcomes read_outcomes(Reader& reader, TaskId task) {
  return read_record<Outcomes>(reader, keys::outcomes(task.job, task.step, task.index / Outcomes::page_size))
      .value_or(Outcomes{});
}

/// Of a step's tasks that have no outcome of their own.
TaskState state_of_rest(const stored::StepRecord& step, JobState job) {
  if (step.skipped) return TaskState::skipped;
  return has_ended(job) ? TaskState::cancelled : TaskState::waiting;
}

TaskState state_of(const Outcomes& outcomes, TaskIndex index, TaskState rest) {
  if (covers(outcomes.succeeded, index)) return TaskState::succeeded;
  return covers(outcomes.failed, index) ? TaskState::failed : rest;
}

/// Finds the last results of one step's tasks. It keeps one page, since they are wanted in order.
class LastResults {
 public:
  explicit LastResults(Reader& reader) : reader_(reader) {}

  /// Null if the task has none. Valid until the next call.
  stored::Result* find(TaskId task) {
    if (page_ != task.index / Results::page_size) read_page(task);
    return last_[task.index % Results::page_size];
  }

 private:
  void read_page(TaskId task) {
    page_ = task.index / Results::page_size;
    records_.clear();
    last_ = {};
    reader_.scan(keys::under(keys::results(task.job, task.step, *page_)), Order::ascending,
                 [&](std::string_view, std::string_view value) {
                   for (stored::Result& result : records_.emplace_back(decode<Results>(value)).items) {
                     last_[result.index % Results::page_size] = &result;
                   }
                   return true;
                 });
  }

  Reader& reader_;
  std::optional<std::uint64_t> page_;
  std::list<Results> records_;
  std::array<stored::Result*, Results::page_size> last_{};
};

/// An entry of a feed, and how many of that entry's results have been given.
struct FeedCursor {
  std::uint64_t entry = 0;
  std::uint64_t item = 0;

  static FeedCursor parse(std::string_view text, const stored::Summary& summary) {
    if (text.empty()) return {};
    if (text == "end") return {summary.feed_size};
    const auto parts = split(text, '.');
    const auto entry = parse_integer<std::uint64_t>(parts.front());
    const auto item = parse_integer<std::uint64_t>(parts.back());
    if (parts.size() != 2 || !entry || !item)
      throw Error(Fault::bad_input, "after is not a cursor of this feed", "after");
    return {*entry, *item};
  }
};

}  // namespace

JobStatus status_of(const stored::Summary& summary) {
  JobStatus status{.id = summary.id,
                   .name = summary.name,
                   .state = summary.state,
                   .priority = summary.priority,
                   .limit = summary.limit,
                   .tasks = {.total = summary.total,
                             .succeeded = summary.succeeded,
                             .failed = summary.failed,
                             .skipped = summary.skipped,
                             .duplicates = summary.duplicates,
                             .capped = summary.capped},
                   .submitted_at = summary.submitted_at,
                   .ended_at = summary.ended_at,
                   .reason = summary.reason};
  (has_ended(summary.state) ? status.tasks.cancelled : status.tasks.waiting) = summary.unended();
  return status;
}

TaskId JobHistory::Layout::parse_task(std::string_view text) const {
  const std::size_t slash = text.rfind('/');
  const bool has_step = slash != std::string_view::npos;
  const auto index = parse_integer<TaskIndex>(has_step ? text.substr(slash + 1) : text);
  if (!index || (!has_step && spec.steps.size() > 1)) {
    throw Error(Fault::bad_input,
                fmt::format("{} is not a task: write step/index, such as {}/0", text, spec.steps[0].name));
  }
  if (!has_step) return {job, 0, *index};
  const auto step = steps.find(text.substr(0, slash));
  if (step == steps.end()) {
    throw Error(Fault::not_found, fmt::format("job {} has no step {}", to_string(job), text.substr(0, slash)));
  }
  return {job, step->second, *index};
}

const JobHistory::Layout& JobHistory::layout_of(JobId job) {
  if (const auto cached = std::ranges::find(layouts_, job, &Layout::job); cached != layouts_.end()) {
    layouts_.splice(layouts_.begin(), layouts_, cached);
    return layouts_.front();
  }
  Layout layout{job, read_definition(reader_, job).spec};
  for (const StepSpec& step : layout.spec.steps) layout.steps.emplace(step.name, layout.steps.size());
  if (layouts_.size() == cached_layouts) layouts_.pop_back();
  return layouts_.emplace_front(std::move(layout));
}

stored::StepRecord JobHistory::read_step(JobId job, StepIndex step) {
  return read_record<stored::StepRecord>(reader_, keys::step(job, step)).value_or(stored::StepRecord{});
}

TaskId JobHistory::find_task(const Layout& layout, std::string_view name) {
  const TaskId task = layout.parse_task(name);
  const std::uint64_t own = layout.spec.steps[task.step].task_count();
  if (task.index < own || task.index - own < read_step(task.job, task.step).spawned) return task;
  throw Error(Fault::not_found, fmt::format("job {} has no task {}", to_string(task.job), name));
}

TaskResult JobHistory::describe(const Layout& layout, TaskId task) {
  const StepSpec& step = layout.spec.steps.at(task.step);
  TaskResult view{.step = step.name, .index = task.index, .handler = step.handler};
  if (const Payload payload = inputs_of(step, {task.index, 1}); payload.span.count > 0) {
    const std::string_view input = inputs_.at(task.job, task.step, payload).bytes;
    const bool is_json = has_tagged_inputs(step) && input.starts_with(json_tag);
    view.input = Bytes{std::string(input.substr(is_json ? 1 : 0)), is_json};
  } else if (step.range) {
    view.input = Bytes{input_of(*step.range, task.index)};
  }
  view.output.emplace();
  view.log.emplace();
  return view;
}

TaskResult JobHistory::describe(const Layout& layout, StepIndex step, stored::Result result) {
  const TaskId task{layout.job, step, result.index};
  const auto inline_bytes = [&](Stream which, stored::Content& content) -> std::optional<Bytes> {
    if (content.segments.empty()) return Bytes{std::move(content.tail)};
    if (content.size() > limits::piece) return std::nullopt;
    return Bytes{read_content(reader_, task, which, content, 0, limits::piece)};
  };
  TaskResult view = describe(layout, task);
  view.state = result.succeeded() ? TaskState::succeeded : TaskState::failed;
  view.ending = result.ending;
  if (result.ending != Ending::lost && result.ending != Ending::worker_fault) view.exit_code = result.exit_code;
  view.attempts = result.attempts;
  view.worker = std::move(result.worker);
  view.duration_ms = static_cast<double>(result.took.count()) / 1000;
  view.output_size = result.output.size();
  view.output = inline_bytes(Stream::output, result.output);
  // It is put into answers as it is, so the worker's word for it is not enough.
  if (view.handler && view.output) view.output->is_json = json::is_json_line(view.output->value);
  view.files_size = result.files.size();
  view.log_size = result.log.size();
  view.log = inline_bytes(Stream::log, result.log);
  if (!result.error.empty()) view.error = std::move(result.error);
  return view;
}

JobList JobHistory::list(std::optional<JobId> after, std::uint64_t limit) {
  KeyRange range = keys::under(keys::summary());
  if (after) range.to = keys::summary(*after);
  JobList list;
  reader_.scan(range, Order::descending, [&](std::string_view, std::string_view value) {
    if (list.items.size() == limit) {
      list.next = to_string(list.items.back().id);
      return false;
    }
    list.items.push_back(status_of(decode<stored::Summary>(value)));
    return true;
  });
  return list;
}

struct JobHistory::Filling {
  Successes successes;
  PackedPage page;
  std::uint64_t tasks = 0;
  /// In its whole results.
  std::uint64_t bytes = 0;

  void add(TaskResult result) {
    ++tasks;
    bytes += size_of(result);
    page.items.push_back({.result = std::move(result)});
  }
  [[nodiscard]] bool is_full() const {
    return bytes + page.bytes.size() >= page_bytes || page.items.size() >= page_items || tasks >= page_tasks;
  }
};

void JobHistory::add_result(Filling& filling, const Layout& layout, StepIndex step, stored::Result& result) {
  stored::Content& output = result.output;
  if (filling.successes == Successes::whole || !result.succeeded() || output.size() > limits::piece) {
    return filling.add(describe(layout, step, std::move(result)));
  }
  if (!output.segments.empty()) {
    output = {.tail =
                  read_content(reader_, {layout.job, step, result.index}, Stream::output, output, 0, limits::piece)};
  }
  ++filling.tasks;
  filling.page.add_output(layout.spec.steps.at(step), result.index, output.tail);
}

struct JobHistory::Listing : Filling {
  const ResultQuery& query;
  /// The next task to look at.
  TaskId at;
  bool stopped = false;
};

/// Lists from `listing.at` to the end of its page of outcomes.
void JobHistory::list_page(Listing& listing, const Layout& layout, const stored::StepRecord& record) {
  TaskId& at = listing.at;
  const ResultQuery& query = listing.query;
  const TaskState rest = state_of_rest(record, listing.page.job.state);
  const Outcomes outcomes = read_outcomes(reader_, at);
  const std::uint64_t count = layout.spec.steps[at.step].task_count() + record.spawned;
  const bool wants_unended = rest == TaskState::waiting ? query.in_order : query.states.contains(rest);
  const TaskIndex end = std::min(count, (at.index / Outcomes::page_size + 1) * Outcomes::page_size);

  if (!wants_unended && outcomes.failed.empty() &&
      (outcomes.succeeded.empty() || !query.states.contains(TaskState::succeeded))) {
    // Nothing here is wanted. Go straight to the next page in which any task has ended.
    at.index = count;
    reader_.scan_keys(
        {keys::outcomes(at.job, at.step, (end - 1) / Outcomes::page_size + 1), keys::outcomes(at.job, at.step + 1, 0)},
        [&](std::string_view key) {
          at.index = keys::number_in(key) * Outcomes::page_size;
          return false;
        });
    return;
  }
  LastResults results(reader_);
  for (; at.index < end; ++at.index) {
    if (covers(outcomes.duplicates, at.index)) continue;
    const TaskState state = state_of(outcomes, at.index, rest);
    const bool wanted = query.states.contains(state);
    listing.stopped = (state == TaskState::waiting && query.in_order) ||
                      (wanted && (listing.tasks >= query.limit || listing.is_full()));
    if (listing.stopped) return;
    if (!wanted) continue;
    if (state == rest) {
      TaskResult result = describe(layout, at);
      result.state = rest;
      const auto history = read_record<stored::History>(reader_, keys::history(at));
      result.attempts = history ? history->attempts : 0;
      listing.add(std::move(result));
    } else {
      stored::Result* result = results.find(at);
      if (result == nullptr) throw no_such_job(at.job);
      add_result(listing, layout, at.step, *result);
    }
  }
}

ResultPage JobHistory::results(JobId job, const ResultQuery& query) {
  return as_results(results(job, query, Successes::whole));
}

PackedPage JobHistory::results(JobId job, const ResultQuery& query, Successes successes) {
  // The summary comes first: whatever it counts is there to be read afterwards.
  Listing listing{{successes, {{.job = status_of(read_summary(reader_, job))}}}, query};
  const Layout& layout = layout_of(job);
  const std::vector<StepSpec>& steps = layout.spec.steps;
  TaskId& at = listing.at;
  at = query.from.empty() ? TaskId{job} : layout.parse_task(query.from);
  const bool may_grow = query.in_order && !has_ended(listing.page.job.state);
  bool at_end = false;
  stored::StepRecord record = read_step(job, at.step);
  for (std::uint64_t pages = 0;; ++pages) {
    const bool step_is_over = at.index >= steps[at.step].task_count() + record.spawned;
    at_end = step_is_over && (at.step + 1 == steps.size() || (may_grow && !record.sealed));
    if (at_end || listing.stopped || pages >= page_records / 4) break;
    if (step_is_over) {
      at = {job, at.step + 1, 0};
      record = read_step(job, at.step);
    } else {
      list_page(listing, layout, record);
    }
  }
  if (!at_end || may_grow) {
    listing.page.next = fmt::format("{}/{}", steps[at.step].name, at.index);
  }
  return std::move(listing.page);
}

FeedPage JobHistory::feed(JobId job, const FeedQuery& query) { return as_feed(feed(job, query, Successes::whole)); }

PackedPage JobHistory::feed(JobId job, const FeedQuery& query, Successes successes) {
  const stored::Summary summary = read_summary(reader_, job);
  const Layout& layout = layout_of(job);
  FeedCursor at = FeedCursor::parse(query.from, summary);
  std::optional<TaskId> only;
  if (!query.task.empty()) only = find_task(layout, query.task);
  const auto wanted = [&](StepIndex step, TaskIndex index) { return !only || *only == TaskId{job, step, index}; };

  Filling filling{successes, {{.job = status_of(summary)}}};
  PackedPage& page = filling.page;
  // Each returns whether the entry is used up.
  const Overloaded add{
      [&](const stored::ResultsEntry& entry) {
        if (only && (only->step != entry.step || only->index / Results::page_size != entry.page)) return true;
        auto results = read_record<Results>(reader_, keys::with(keys::results(job, entry.step, entry.page), at.entry));
        if (!results) throw no_such_job(job);
        for (; at.item < results->items.size() && !filling.is_full(); ++at.item) {
          stored::Result& result = results->items[at.item];
          if (wanted(entry.step, result.index)) add_result(filling, layout, entry.step, result);
        }
        return at.item >= results->items.size();
      },
      [&](const stored::PieceEntry& entry) {
        if (!query.streams.contains(entry.stream) || !wanted(entry.step, entry.index)) return true;
        const std::string sequence = keys::stream({job, entry.step, entry.index}, entry.fence, entry.stream);
        page.add_piece({layout.spec.steps.at(entry.step).name, entry.index, entry.attempt,
                        std::to_string(number(entry.fence)), entry.stream, entry.base + entry.bytes.first},
                       read_bytes(reader_, sequence, entry.bytes));
        return true;
      },
      [&](const stored::SetbackEntry& entry) {
        if (!wanted(entry.step, entry.index)) return true;
        page.items.push_back({.setback = Setback{layout.spec.steps.at(entry.step).name, entry.index, entry.attempt,
                                                 entry.worker, entry.error}});
        return true;
      }};
  if (at.entry < summary.feed_size) {
    const std::uint64_t end = std::min(summary.feed_size, at.entry + page_records);
    reader_.scan({keys::feed(job, at.entry), keys::feed(job, end)}, Order::ascending,
                 [&](std::string_view key, std::string_view value) {
                   if (keys::number_in(key) != at.entry) throw no_such_job(job);
                   if (std::visit(add, decode<stored::FeedEntry>(value))) at = {at.entry + 1};
                   return !filling.is_full();
                 });
  }
  if (!has_ended(summary.state) || at.entry < summary.feed_size) page.next = fmt::format("{}.{}", at.entry, at.item);
  return std::move(page);
}

TaskSetup JobHistory::setup(JobId job, std::string_view task_name) {
  std::ignore = read_summary(reader_, job);
  const Layout& layout = layout_of(job);
  const TaskId task = find_task(layout, task_name);
  const StepSpec& step = layout.spec.steps[task.step];
  TaskSetup setup{.task = task, .step = step, .files = layout.spec.files};
  if (const Payload payload = inputs_of(step, {task.index, 1}); payload.span.count > 0) {
    setup.input = inputs_.at(job, task.step, payload).bytes;
  }
  if (const auto history = read_record<stored::History>(reader_, keys::history(task))) {
    setup.attempt = history->attempts + 1;
    if (history->has_checkpoint) setup.checkpoint = reader_.get(keys::checkpoint(task));
  }
  for (const StepIndex needed : step.needs) setup.needs.push_back(layout.spec.steps.at(needed).name);
  return setup;
}

StoredStream JobHistory::stream(JobId job, std::string_view task_name, Stream which) {
  const stored::Summary summary = read_summary(reader_, job);
  const TaskId task = find_task(layout_of(job), task_name);
  // A result that `retry` has made stale is still served: a reader of the feed may only now be getting to it.
  LastResults results(reader_);
  if (stored::Result* result = results.find(task)) {
    stored::Result& last = *result;
    return {task, which,
            std::move(which == Stream::output ? last.output
                      : which == Stream::log  ? last.log
                                              : last.files)};
  }
  if (!has_ended(summary.state)) throw Error(Fault::conflict, fmt::format("task {} has not ended", task_name));
  return {task, which};
}

OutputPage JobHistory::outputs(TaskId at, std::uint64_t offset) {
  constexpr std::uint64_t most = page_bytes / 2;
  const StepSpec& step = layout_of(at.job).spec.steps.at(at.step);
  const std::uint64_t count = step.task_count() + read_step(at.job, at.step).spawned;
  const Outcomes outcomes = read_outcomes(reader_, at);
  const TaskIndex end = std::min(count, (at.index / Outcomes::page_size + 1) * Outcomes::page_size);
  OutputPage page;
  LastResults results(reader_);
  for (; at.index < end && page.bytes.size() < most; ++at.index) {
    if (!covers(outcomes.succeeded, at.index)) continue;
    const stored::Result* result = results.find(at);
    if (result == nullptr) throw no_such_job(at.job);
    const stored::Content& output = result->output;
    const std::string bytes = read_content(reader_, at, Stream::output, output, offset, most - page.bytes.size());
    page.bytes += bytes;
    offset += bytes.size();
    if (offset < output.size()) break;
    offset = 0;
    if (step.handler) page.bytes += '\n';
  }
  if (at.index < count) page.next = {at.index, offset};
  return page;
}

}  // namespace dorami
