#include <fmt/core.h>

#include "common/error.hpp"
#include "common/inputs.hpp"
#include "common/text.hpp"
#include "serialization/job_json.hpp"
#include "serialization/json_writer.hpp"

namespace dorami {
namespace {

/// json::write would change such text, and the task would then run something else.
void require_utf8(std::string_view text) {
  if (is_utf8(text)) return;
  throw Error(Fault::bad_input, fmt::format("'{}' is not UTF-8; only a job's inputs may be other bytes",
                                            printable(text.substr(0, limits::name))));
}

void require_utf8(const StepSpec& step) {
  for (const std::string& word : step.run) require_utf8(word);
  for (const StringMap* map : {&step.env, &step.labels}) {
    for (const auto& [name, value] : *map) require_utf8(fmt::format("{}={}", name, value));
  }
  for (const std::string& glob : step.collect) require_utf8(glob);
  for (const std::string* text : {&step.cwd, &step.key, &step.dedup}) require_utf8(*text);
}

/// Takes the step's share off the front of `listed`.
void write_inputs(std::string& out, const StepSpec& step, std::uint64_t count, std::string_view& listed) {
  if (listed.empty() && count > 0) {
    out += fmt::format(R"({{"uploaded":{}}})", count);
    return;
  }
  out += '[';
  for (; count > 0; --count) {
    const std::string_view input = listed.substr(0, listed.find('\0'));
    require_utf8(input);
    json::separate(out);
    if (has_tagged_inputs(step) && input.starts_with(json_tag)) {
      out += input.substr(1);
    } else {
      json::write(out, input);
    }
    listed.remove_prefix(input.size() + 1);
  }
  out += ']';
}

/// Whether a field is so empty that the body can leave it out.
template <class T>
bool is_unset(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return !value.has_value();
  } else if constexpr (requires { value.empty(); }) {
    return value.empty();
  } else {
    return false;
  }
}

/// Whether the step's reader would come to the same value with no entry.
template <class Member>
bool is_default(const StepSpec& step, Member StepSpec::* member) {
  static const StepSpec defaults;
  if constexpr (std::is_scalar_v<Member> || std::is_same_v<Member, Duration>) return step.*member == defaults.*member;
  return is_unset(step.*member);
}

void write_step(std::string& out, const JobSpec& job, const StepSpec& step, std::string_view& listed) {
  require_utf8(step);
  json::write_key(out, step.name);
  out += '{';
  boost::mp11::mp_for_each<FieldsOf<StepSpec>>([&](auto field) {
    constexpr std::string_view key = decltype(field)::name;
    if constexpr (key != "name" && key != "inputs" && key != "needs" && key != "date" && key != "key_interval") {
      if (!is_default(step, field.pointer)) json::write_entry(out, key, step.*field.pointer);
    }
  });
  json::write_rate(out, step.key_interval);
  if (!step.date) json::write_entry(out, "date", false);
  if (step.date && !step.date->empty()) json::write_entry(out, "date", *step.date);
  std::vector<std::string_view> needs;
  needs.reserve(step.needs.size());
  for (const StepIndex needed : step.needs) needs.emplace_back(job.steps.at(needed).name);
  if (!needs.empty()) json::write_entry(out, "needs", needs);
  if (step.inputs) {
    json::write_key(out, "inputs");
    write_inputs(out, step, step.inputs->count, listed);
  }
  out += '}';
}

}  // namespace

std::string submission_json(const Submission& submission) {
  const JobSpec& job = submission.spec;
  for (const FileSpec& file : job.files) require_utf8(file.path);
  std::string out = "{";
  for_each_field(job, [&]<class T>(std::string_view key, const T& value) {
    if constexpr (!std::is_same_v<T, std::vector<StepSpec>>) {
      if (!is_unset(value)) json::write_entry(out, key, value);
    }
  });
  if (!submission.bundle.empty()) json::write_entry(out, "files_base64", to_base64(submission.bundle));
  if (submission.upload) json::write_entry(out, "upload", *submission.upload);
  if (submission.schedule) json::write_entry(out, "schedule", *submission.schedule);
  json::write_key(out, "steps");
  out += '{';
  std::string_view listed = submission.inputs;
  for (const StepSpec& step : job.steps) write_step(out, job, step, listed);
  return out + "}}";
}

}  // namespace dorami
