#include "serialization/job_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "common/command_line.hpp"
#include "common/text.hpp"
#include "serialization/field.hpp"
#include "serialization/json.hpp"

namespace dorami {
namespace {

/// One key of a map in the schema.
template <class Target>
struct Key {
  std::string_view name;
  void (*read)(const Field& value, Target& target);
};

template <class Target, std::size_t Count>
bool read_key(const std::array<Key<Target>, Count>& keys, std::string_view name, const Field& value, Target& target) {
  const auto* key = std::ranges::find(keys, name, &Key<Target>::name);
  if (key == keys.end()) return false;
  if (value.kind() != Kind::null) key->read(value, target);
  return true;
}

template <class Keys>
[[noreturn]] void refuse_unknown(const Field& value, const Keys& keys, std::vector<std::string_view> known = {}) {
  for (const auto& key : keys) known.push_back(key.name);
  value.refuse_unknown(known);
}

template <class Target, std::size_t Count>
Target read_map(const Field& map, const std::array<Key<Target>, Count>& keys,
                std::initializer_list<std::string_view> required = {}) {
  Target target;
  std::vector<std::string_view> missing = required;
  map.for_each_entry([&](std::string_view name, const Field& value) {
    if (!read_key(keys, name, value, target)) refuse_unknown(value, keys);
    if (value.kind() != Kind::null) std::erase(missing, name);
  });
  if (!missing.empty()) map.refuse(fmt::format("needs '{}'", missing.front()));
  return target;
}

std::int32_t read_priority(const Field& value) { return value.integer(-limits::priority, limits::priority); }
std::uint64_t read_count(const Field& value) { return value.integer<std::uint64_t>(1); }

Duration read_timeout(const Field& value) {
  const Duration span = value.duration();
  if (span == Duration{}) value.refuse("must be more than 0; leave it out for no limit");
  return span;
}

/// The key of a variable, a label or a resource.
std::string entry_name(std::string_view name, const Field& value) {
  if (name.empty() || name.size() > limits::name ||
      name.find_first_of(std::string_view("=\0", 2)) != std::string_view::npos) {
    value.refuse(fmt::format("a name takes 1 to {} bytes, with no '=' or NUL", limits::name));
  }
  return std::string(name);
}

void read_env(const Field& map, StepSpec& step) {
  map.for_each_entry([&](std::string_view name, const Field& value) {
    if (name.starts_with("DORAMI_")) value.refuse("names that start with DORAMI_ are Dorami's own");
    step.env[entry_name(name, value)] = value.word(limits::step_text);
  });
}

void read_labels(const Field& map, StepSpec& step) {
  map.for_each_entry([&](std::string_view name, const Field& value) {
    step.labels[entry_name(name, value)] = value.word(limits::name);
  });
}

void read_resources(const Field& map, StepSpec& step) {
  map.for_each_entry([&](std::string_view name, const Field& value) {
    step.resources[entry_name(name, value)] = value.integer<std::uint32_t>(1);
  });
}

void read_on_lost(const Field& value, StepSpec& step) {
  step.on_lost = static_cast<OnLost>(value.choice(std::array{name_of(OnLost::resume), name_of(OnLost::fail)}));
}

constexpr auto range_keys = std::to_array<Key<Range>>({
    {"from", [](const Field& value, Range& range) { range.from = value.integer<std::int64_t>(); }},
    {"to", [](const Field& value, Range& range) { range.to = value.integer<std::int64_t>(); }},
    {"chunk", [](const Field& value, Range& range) { range.chunk = read_count(value); }},
});

void read_range(const Field& map, StepSpec& step) {
  const Range& range = step.range.emplace(read_map(map, range_keys, {"from", "to"}));
  if (range.to < range.from) map.refuse(fmt::format("runs backwards, from {} to {}", range.from, range.to));
  if (step.task_count() > limits::tasks_per_step) {
    map.refuse(fmt::format("makes more than {} tasks; give it a chunk", limits::tasks_per_step));
  }
}

constexpr auto step_keys = std::to_array<Key<StepSpec>>({
    {"shell", [](const Field& value, StepSpec& step) { step.shell = value.boolean(); }},
    {"range", read_range},
    {"env", read_env},
    {"cwd", [](const Field& value, StepSpec& step) { step.cwd = value.text(4 * KiB); }},
    {"priority", [](const Field& value, StepSpec& step) { step.priority = read_priority(value); }},
    {"timeout", [](const Field& value, StepSpec& step) { step.timeout = read_timeout(value); }},
    {"stall_timeout", [](const Field& value, StepSpec& step) { step.stall_timeout = read_timeout(value); }},
    {"retries", [](const Field& value, StepSpec& step) { step.retries = value.integer(0U, limits::retries); }},
    {"backoff", [](const Field& value, StepSpec& step) { step.backoff = value.duration(); }},
    {"on_lost", read_on_lost},
    {"limit", [](const Field& value, StepSpec& step) { step.limit = read_count(value); }},
    {"max_fails", [](const Field& value, StepSpec& step) { step.max_fails = read_count(value); }},
    {"region", [](const Field& value, StepSpec& step) { step.region = value.text(limits::name); }},
    {"labels", read_labels},
    {"resources", read_resources},
    {"max_output", [](const Field& value, StepSpec& step) { step.max_output = value.size(); }},
});

constexpr auto job_keys = std::to_array<Key<JobSpec>>({
    {"name", [](const Field& value, JobSpec& job) { job.name = value.text(limits::name); }},
    {"priority", [](const Field& value, JobSpec& job) { job.priority = read_priority(value); }},
    {"limit", [](const Field& value, JobSpec& job) { job.limit = read_count(value); }},
    {"max_fails", [](const Field& value, JobSpec& job) { job.max_fails = read_count(value); }},
});

constexpr auto change_keys = std::to_array<Key<JobChange>>({
    {"priority", [](const Field& value, JobChange& change) { change.priority = read_priority(value); }},
    {"limit", [](const Field& value, JobChange& change) { change.limit = value.integer<std::uint64_t>(); }},
});

constexpr auto uploaded_keys = std::to_array<Key<InputSlice>>({
    {"uploaded", [](const Field& value,
                    InputSlice& slice) { slice.count = value.integer<std::uint64_t>(0, limits::tasks_per_step); }},
});

void read_file_path(const Field& value, FileSpec& file) {
  file.path = value.text(limits::file_path);
  const std::string_view path = file.path;
  for (const std::string_view part : split(path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0)), '/')) {
    if (part.empty() || part == "." || part == "..") value.refuse("must be a relative path with no '.' or '..' in it");
  }
}

constexpr auto file_keys = std::to_array<Key<FileSpec>>({
    {"path", read_file_path},
    {"size",
     [](const Field& value, FileSpec& file) { file.size = value.integer<std::uint64_t>(0, limits::file_bytes); }},
    {"sha256", [](const Field& value, FileSpec& file) { file.sha256 = value.text(limits::name); }},
    {"executable", [](const Field& value, FileSpec& file) { file.executable = value.boolean(); }},
});

FileSpec read_shipped_file(const Field& map) {
  FileSpec file = read_map(map, file_keys, {"path"});
  const bool is_digest =
      file.sha256.size() == 64 && file.sha256.find_first_not_of("0123456789abcdef") == file.sha256.npos;
  if (file.path.ends_with('/')) {
    if (file.size != 0) map.refuse("a folder has no size");
    file.sha256.clear();
  } else if (!is_digest) {
    map.refuse("needs a 'sha256' of 64 hex digits in lower case");
  }
  return file;
}

std::vector<FileSpec> read_shipped_files(const Field& list) {
  std::vector<FileSpec> files;
  std::uint64_t bytes = 0;
  std::set<std::string> paths;
  list.for_each_item([&](const Field& item) {
    const FileSpec& file = files.emplace_back(read_shipped_file(item));
    bytes += file.size;
    if (files.size() > limits::files || bytes > limits::file_bytes) {
      list.refuse(fmt::format("a job ships at most {} files and {}", limits::files, format_size(limits::file_bytes)),
                  Fault::too_large);
    }
    if (!paths.insert(file.path).second) item.refuse(fmt::format("'{}' is listed twice", printable(file.path)));
  });
  for (const std::string& path : paths) {
    const auto inside = paths.lower_bound(path + '/');
    if (inside != paths.end() && inside->starts_with(path + '/')) {
      list.refuse(fmt::format("'{}' is both a file and a folder", printable(path)));
    }
  }
  return files;
}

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
  try {
    check_command(step);
  } catch (const Error& error) {
    run.refuse(printable(error.what()));
  }
}

std::optional<std::uint64_t> stricter(std::optional<std::uint64_t> one, std::optional<std::uint64_t> other) {
  if (one && other) return std::min(*one, *other);
  return one ? one : other;
}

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
    if ((uploaded_ > 0 || job.bundle_size() > 0) && !draft_.submission.upload) {
      throw Error(Fault::bad_input, "upload: is needed by a job with files or uploaded inputs", "upload");
    }
    if (job.steps.size() == 1) {
      StepSpec& only = job.steps.front();
      job.priority = std::clamp(job.priority + std::exchange(only.priority, 0), -limits::priority, limits::priority);
      job.limit = stricter(job.limit, std::exchange(only.limit, std::nullopt));
      job.max_fails = stricter(job.max_fails, std::exchange(only.max_fails, std::nullopt));
    }
    return std::move(draft_);
  }

 private:
  void read_job_key(std::string_view key, const Field& value) {
    Submission& submission = draft_.submission;
    if (key == "steps") {
      value.for_each_entry([&](std::string_view name, const Field& step) { read_step(name, step); });
    } else if (key == "files") {
      if (value.kind() != Kind::null) read_files(value);
    } else if (key == "upload" && source_ == Source::request) {
      submission.upload = parse_job_id(value.text(limits::name));
      if (!submission.upload) value.refuse("is not the id of an upload");
    } else if (!read_key(job_keys, key, value, submission.spec)) {
      refuse_unknown(value, job_keys, {"steps", "files"});
    }
  }

  void read_files(const Field& list) {
    if (source_ == Source::request) {
      draft_.submission.spec.files = read_shipped_files(list);
    } else {
      list.for_each_item([&](const Field& path) { draft_.paths.emplace_back(path.text(4 * KiB)); });
    }
  }

  void read_step(std::string_view name, const Field& map) {
    auto& steps = draft_.submission.spec.steps;
    if (steps.size() == limits::steps) map.refuse(fmt::format("a job has at most {} steps", limits::steps));
    check_step_name(name, map);
    StepSpec& step = steps.emplace_back();
    step.name = name;
    std::optional<Field> run;
    map.for_each_entry([&](std::string_view key, const Field& value) {
      if (key == "run") {
        run = value;
      } else if (key == "inputs") {
        step.inputs = read_inputs(value);
      } else if (!read_key(step_keys, key, value, step)) {
        refuse_unknown(value, step_keys, {"run", "inputs"});
      }
    });
    if (!run) map.refuse("needs 'run', its command");
    if (step.inputs && step.range) map.refuse("takes 'inputs' or 'range', not both");
    read_command(*run, step);
    if (text_size(step) > limits::step_text) {
      map.refuse("its command, env, labels and resources take more than " + format_size(limits::step_text),
                 Fault::too_large);
    }
  }

  InputSlice read_inputs(const Field& value) {
    const std::uint64_t first = listed_ + uploaded_;
    if (value.kind() == Kind::map && source_ == Source::request) {
      uploaded_ += read_map(value, uploaded_keys, {"uploaded"}).count;
    } else {
      value.for_each_item([&](const Field& input) {
        draft_.submission.inputs.append(input.word(limits::input)).push_back('\0');
        ++listed_;
      });
    }
    if (listed_ > 0 && uploaded_ > 0) value.refuse("a job's inputs are either all listed or all uploaded");
    return {first, listed_ + uploaded_ - first};
  }

  Source source_;
  JobDraft draft_;
  std::uint64_t listed_ = 0;
  std::uint64_t uploaded_ = 0;
};

}  // namespace

Submission parse_submission(std::string_view json) {
  const Document document = parse_json(json);
  return JobReader(JobReader::Source::request).read(Field(document.root())).submission;
}

JobDraft read_job_draft(const Field& document) { return JobReader(JobReader::Source::job_file).read(document); }

void set_job_option(JobSpec& job, std::string_view key, const Field& value) {
  if (read_key(job_keys, key, value, job)) return;
  for (StepSpec& step : job.steps) invariant(read_key(step_keys, key, value, step), "an option is a key of a step");
}

JobChange parse_job_change(std::string_view text) {
  const Document document = parse_json(text);
  return read_map(Field(document.root()), change_keys);
}

}  // namespace dorami
