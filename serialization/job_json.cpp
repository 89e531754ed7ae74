#include "serialization/job_json.hpp"

#include <array>
#include <cctype>
#include <unordered_map>

#include "common/command_line.hpp"
#include "common/cron.hpp"
#include "common/inputs.hpp"
#include "common/text.hpp"
#include "serialization/json.hpp"
#include "serialization/schema_key.hpp"

namespace dorami {
namespace {

using namespace schema;

constexpr auto uploaded_keys = std::to_array<Key<InputSlice>>({
    {.name = "uploaded",
     .read = [](const Field& value,
                InputSlice& slice) { slice.count = value.integer<std::uint64_t>(0, limits::tasks_per_step); },
     .required = true},
});

/// Step names go into URLs, variables and `step/index`.
void check_step_name(std::string_view name, const Field& step) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (name.empty() || name.size() > limits::name || name[0] == '.' || name[0] == '-' ||
      !std::ranges::all_of(name, fits)) {
    step.refuse(
        fmt::format("a step's name takes 1 to {} letters, digits, '_', '-' and '.', and starts with neither "
                    "'-' nor '.'",
                    limits::name));
  }
}

std::uint64_t text_size(const StepSpec& step) {
  std::uint64_t size = 0;
  for (const std::string& word : step.run) size += word.size() + 1;
  for (const std::string& glob : step.collect) size += glob.size() + 1;
  for (const auto& [name, value] : step.env) size += name.size() + value.size() + 2;
  for (const auto& [name, value] : step.labels) size += name.size() + value.size() + 2;
  for (const auto& [name, amount] : step.resources) size += name.size() + sizeof amount;
  return size;
}

void read_command(const Field& run, StepSpec& step) {
  if (run.kind() == Kind::text || run.kind() == Kind::plain) {
    if (!step.shell) run.refuse(R"(must be a list such as ["echo", "hi"]; for a shell line, set "shell" to true)");
    step.run.emplace_back(run.text(limits::step_text));
  } else {
    run.for_each_item([&](const Field& word) {
      step.run.emplace_back(word.word(limits::step_text));
      if (step.run.size() > limits::step_text) run.refuse("has too many words", Fault::too_large);
    });
  }
  if (step.run.empty() || step.run.front().empty()) run.refuse("the command is missing");
  run.blame([&] { check_command(step); });
}

std::optional<std::uint64_t> stricter(std::optional<std::uint64_t> one, std::optional<std::uint64_t> other) {
  if (one && other) return std::min(*one, *other);
  return one ? one : other;
}

/// The one key of a step that has limits and no `key`. It holds across jobs of the same name.
std::string whole_step_key(const JobSpec& job, const StepSpec& step) {
  std::string key = job.name;
  if (key.empty()) {
    for (const std::string& word : step.run) key.append(key.empty() ? "" : " ").append(word);
  }
  key.resize(std::min(key.size(), limits::key - step.name.size() - 1));
  while (!is_utf8(key)) key.pop_back();
  std::ranges::replace(key, '{', '(');
  std::ranges::replace(key, '}', ')');
  return key + "/" + step.name;
}

ScheduleSpec read_schedule(const Field& map) {
  ScheduleSpec schedule = read_map(map, schedule_keys());
  try {
    check_schedule(schedule);
  } catch (const Error& error) {
    map.for_each_entry([&](std::string_view key, const Field& value) {
      if (key == error.field()) value.refuse(printable(error.what()));
    });
    throw;
  }
  return schedule;
}

std::string read_inline_bundle(const Field& value) {
  const std::string_view text = value.text(limits::request_body);
  const std::size_t padding = text.ends_with("==") ? 2 : static_cast<std::size_t>(text.ends_with('='));
  if (text.size() / 4 * 3 > largest_inline_bundle + padding) {
    value.refuse(fmt::format("holds more than {}; send the files in an upload", format_size(largest_inline_bundle)),
                 Fault::too_large);
  }
  try {
    return from_base64(text);
  } catch (const Error&) {
    value.refuse("must be base64, with '+', '/' and '=' as padding, and no white space");
  }
}

/// The entries of a map that are read or checked once all others are known.
class Entries {
 public:
  void add(std::string_view key, const Field& value) { entries_.emplace_back(key, value); }
  [[nodiscard]] const Field* find(std::string_view key) const {
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    return found == entries_.end() ? nullptr : &found->second;
  }
  /// The same, but a null counts as no entry.
  [[nodiscard]] const Field* find_set(std::string_view key) const {
    const Field* value = find(key);
    return value == nullptr || value->kind() == Kind::null ? nullptr : value;
  }

 private:
  using Entry = std::pair<std::string_view, Field>;
  std::vector<Entry> entries_;
};

class JobReader {
 public:
  enum class Source : std::uint8_t { request, job_file };
  explicit JobReader(Source source) : source_(source) {}

  JobDraft read(const Field& document) && {
    document.for_each_entry([&](std::string_view key, const Field& value) { read_job_key(key, value); });
    JobSpec& job = draft_.submission.spec;
    if (job.steps.empty()) {
      throw DocumentError(Error(Fault::bad_input, "steps: a job needs at least one step", "steps"), 1);
    }
    check_contents();
    if (job.steps.size() == 1) {
      StepSpec& only = job.steps.front();
      job.priority = std::clamp(job.priority + std::exchange(only.priority, 0), -limits::priority, limits::priority);
      job.limit = stricter(job.limit, std::exchange(only.limit, std::nullopt));
      job.max_fails = stricter(job.max_fails, std::exchange(only.max_fails, std::nullopt));
    }
    if (source_ == Source::request) finish_request();
    return std::move(draft_);
  }

 private:
  void check_contents() const {
    const Submission& submission = draft_.submission;
    const std::uint64_t size = submission.spec.bundle_size();
    if (carries_files_ && submission.bundle.size() != size) {
      throw Error(Fault::bad_input,
                  fmt::format("files_base64: holds {} bytes, and the sizes in 'files' add up to {}",
                              submission.bundle.size(), size),
                  "files_base64");
    }
    if ((uploaded_ > 0 || size > submission.bundle.size()) && !submission.upload) {
      throw Error(Fault::bad_input,
                  "upload: is needed by a job with uploaded inputs, or with files and no 'files_base64'", "upload");
    }
  }

  /// A job file is spared this, since its name and its keys may yet come from the command line.
  void finish_request() {
    JobSpec& job = draft_.submission.spec;
    if (draft_.submission.schedule && job.name.empty()) {
      throw Error(Fault::bad_input, "name: is needed by a job with a schedule", "name");
    }
    for (StepSpec& step : job.steps) {
      if (step.key.empty() && (step.key_limit || step.key_interval)) step.key = whole_step_key(job, step);
    }
  }

  void read_job_key(std::string_view key, const Field& value) {
    Submission& submission = draft_.submission;
    if (key == "upload" && source_ == Source::request) {
      submission.upload = parse_job_id(value.text(limits::name));
      if (!submission.upload) value.refuse("is not the id of an upload");
    } else if (key == "files_base64" && source_ == Source::request) {
      carries_files_ = value.kind() != Kind::null;
      if (carries_files_) submission.bundle = read_inline_bundle(value);
    } else if (key == "steps") {
      read_steps(value);
    } else if (key == "$schema") {
      // For editors alone.
      std::ignore = value.text(4 * KiB);
    } else if (!read_key(job_keys(), key, value, submission.spec) && value.kind() != Kind::null) {
      if (key == "files" && source_ == Source::request) submission.spec.files = read_shipped_files(value);
      if (key == "schedule") submission.schedule = read_schedule(value);
    }
  }

  void read_steps(const Field& map) {
    map.for_each_entry([&](std::string_view name, const Field& step) {
      if (names_.size() == limits::steps) step.refuse(fmt::format("a job has at most {} steps", limits::steps));
      check_step_name(name, step);
      indexes_.emplace(name, static_cast<StepIndex>(names_.size()));
      names_.push_back(name);
    });
    auto& steps = draft_.submission.spec.steps;
    steps.reserve(names_.size());
    needed_by_.assign(names_.size(), nullptr);
    map.for_each_entry([&](std::string_view name, const Field& step) {
      steps.emplace_back().name = name;
      read_step(step, steps.back());
    });
    const std::vector<StepIndex> cycle = find_cycle(steps);
    if (cycle.empty()) return;
    map.for_each_entry([&](std::string_view name, const Field& step) {
      if (name == names_[cycle.front()]) step.refuse("is in a cycle: " + path_of(cycle));
    });
  }

  [[nodiscard]] std::string path_of(const std::vector<StepIndex>& cycle) const {
    constexpr std::size_t shown = 6;
    std::string path(names_[cycle.front()]);
    for (std::size_t at = 1; at < cycle.size(); ++at) {
      if (at == shown && cycle.size() > 2 * shown + 1) {
        at = cycle.size() - shown;
        path += fmt::format(" -> ({} more)", at - shown);
      }
      path.append(" -> ").append(names_[cycle[at]]);
    }
    return path + ", where each needs the next; take one of these out of 'needs'";
  }

  void read_step(const Field& map, StepSpec& step) {
    step.date.emplace();
    Entries entries;
    map.for_each_entry([&](std::string_view key, const Field& value) {
      read_key(step_keys(), key, value, step);
      entries.add(key, value);
    });
    const Field* run = entries.find("run");
    if (run == nullptr) map.refuse("needs 'run', its command");
    const Field* inputs = entries.find("inputs");
    const auto sources = std::array{inputs, entries.find_set("range"), entries.find("csv"), entries.find("jsonl")};
    if (std::ranges::count(sources, nullptr) < 3) map.refuse("takes only one of 'inputs', 'range', 'csv' and 'jsonl'");
    if (step.records && step.range) map.refuse("takes 'records' or 'range', not both");
    read_record_file(entries, step);
    if (inputs != nullptr) step.inputs.emplace();
    read_command(*run, step);
    if (inputs != nullptr) step.inputs = read_inputs(*inputs, step);
    if (const Field* needs = entries.find_set("needs")) read_needs(*needs, step);
    if (step.when == When::failed && step.needs.empty()) {
      map.refuse("has 'when: failed' and no 'needs', so it would never run");
    }
    for (const std::string_view key : {"key", "dedup", "collect"}) {
      if (const Field* patterns = entries.find_set(key)) {
        for_one_or_each(*patterns, [&](const Field& one) {
          one.blame([&] { check_template(step, one.text(limits::step_text)); });
        });
      }
    }
    if (text_size(step) > limits::step_text) {
      map.refuse("its command, env, labels and resources take more than " + format_size(limits::step_text),
                 Fault::too_large);
    }
  }

  void read_needs(const Field& list, StepSpec& step) {
    for_one_or_each(list, [&](const Field& item) {
      const std::string_view name = item.word(limits::name);
      const auto found = indexes_.find(name);
      if (found == indexes_.end()) {
        item.refuse(fmt::format("no step is named '{}'{}", printable(name), nearest_or_all(name, names_, "steps")));
      }
      if (std::exchange(needed_by_[found->second], &step) == &step) {
        item.refuse(fmt::format("'{}' is listed twice", name));
      }
      step.needs.push_back(found->second);
    });
  }

  void read_record_file(const Entries& entries, StepSpec& step) {
    const Field* csv = entries.find("csv");
    const Field* path = csv != nullptr ? csv : entries.find("jsonl");
    const Field* encoding = entries.find_set("encoding");
    const Field* columns = entries.find_set("columns");
    if (columns != nullptr && csv == nullptr) columns->refuse("needs 'csv'");
    if (path == nullptr) {
      if (encoding != nullptr) encoding->refuse("needs 'csv' or 'jsonl'");
      return;
    }
    if (source_ == Source::request) path->refuse("is for job files; set 'records', and give the rows as 'inputs'");
    step.records = true;
    step.inputs = InputSlice{listed_, 0};
    InputFile& file = draft_.input_files[indexes_.at(step.name)];
    file = {.format = csv != nullptr ? InputFormat::csv : InputFormat::jsonl,
            .path = std::string(path->text(4 * KiB)),
            .encoding = std::string(encoding != nullptr ? encoding->text(limits::name) : "")};
    if (columns == nullptr) return;
    for_one_or_each(*columns, [&](const Field& name) { file.columns.emplace_back(name.word(limits::name)); });
  }

  InputSlice read_inputs(const Field& value, const StepSpec& step) {
    const std::uint64_t first = listed_ + uploaded_;
    if (value.kind() == Kind::map && source_ == Source::request) {
      uploaded_ += read_map<InputSlice>(value, uploaded_keys).count;
    } else {
      value.for_each_item([&](const Field& input) {
        std::string& inputs = draft_.submission.inputs;
        if (has_tagged_inputs(step)) {
          inputs += tagged_input(input, step);
        } else if (input.kind() == Kind::map || input.kind() == Kind::list) {
          input.refuse("must be text, unless the step has 'records' or 'handler' set to true");
        } else {
          inputs += input.word(limits::input);
        }
        inputs += '\0';
        ++listed_;
      });
    }
    if (listed_ > 0 && uploaded_ > 0) value.refuse("a job's inputs are either all listed or all uploaded");
    return {first, listed_ + uploaded_ - first};
  }

  static std::string tagged_input(const Field& input, const StepSpec& step) {
    std::string tagged = tag_json(input.json());
    if (tagged.size() > limits::input) input.refuse("is longer than " + format_size(limits::input));
    if (!step.handler) input.blame([&] { command_line(step, 0, tagged); });
    return tagged;
  }

  Source source_;
  JobDraft draft_;
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, StepIndex> indexes_;
  /// For each step, the last one that listed it in `needs`.
  std::vector<const StepSpec*> needed_by_;
  std::uint64_t listed_ = 0;
  std::uint64_t uploaded_ = 0;
  bool carries_files_ = false;
};

}  // namespace

std::vector<StepIndex> schema::find_cycle(const std::vector<StepSpec>& steps) {
  enum class Visit : std::uint8_t { not_yet, on_path, done };
  std::vector<Visit> visits(steps.size(), Visit::not_yet);
  std::vector<std::size_t> needs_followed(steps.size());
  for (StepIndex start = 0; start < steps.size(); ++start) {
    for (std::vector<StepIndex> path{start}; !path.empty();) {
      const StepIndex step = path.back();
      visits[step] = Visit::on_path;
      if (needs_followed[step] == steps[step].needs.size()) {
        visits[step] = Visit::done;
        path.pop_back();
        continue;
      }
      const StepIndex next = steps[step].needs[needs_followed[step]++];
      if (visits[next] != Visit::done) path.push_back(next);
      if (visits[next] == Visit::on_path) return {std::ranges::find(path, next), path.end()};
    }
  }
  return {};
}

Submission parse_submission(std::string_view json) {
  const Document document = parse_json(json);
  return JobReader(JobReader::Source::request).read(Field(document.root())).submission;
}

JobDraft read_job_draft(const Field& document) { return JobReader(JobReader::Source::job_file).read(document); }

void set_job_option(JobSpec& job, std::string_view key, const Field& value) {
  if (std::ranges::count(job_keys(), key, &Key<JobSpec>::name) > 0) {
    read_key(job_keys(), key, value, job);
    return;
  }
  for (StepSpec& step : job.steps) invariant(read_key(step_keys(), key, value, step), "an option is a key of a step");
}

void set_schedule_option(ScheduleSpec& schedule, std::string_view key, const Field& value) {
  read_key(schedule_keys(), key, value, schedule);
}

void set_change_option(JobChange& change, std::string_view key, const Field& value) {
  read_key(change_keys(), key, value, change);
}

JobChange parse_job_change(std::string_view text) {
  const Document document = parse_json(text);
  return read_map(Field(document.root()), change_keys());
}

}  // namespace dorami
