#include "client/submit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/document_file.hpp"
#include "client/input_file.hpp"
#include "common/inputs.hpp"
#include "common/text.hpp"

namespace dorami::client {
namespace {

constexpr std::size_t inline_inputs = 256 * KiB;

/// A listed value adds its levels to those of the job around it, and a job may have far fewer than an input.
bool may_be_too_deep(std::string_view input) {
  constexpr std::ptrdiff_t most_brackets = limits::json_depth / 2;
  return input.starts_with(json_tag) && std::ranges::count(input, '[') + std::ranges::count(input, '{') > most_brackets;
}

void upload_part(Api& api, Submission& submission, std::string_view kind, std::uint64_t position, std::string& part) {
  if (!submission.upload) submission.upload = from_json<Created>(api.call("POST", "/v1/uploads")).id;
  api.call("PUT", fmt::format("/v1/uploads/{}/{}/{}", to_string(*submission.upload), kind, position), part);
  part.clear();
}

}  // namespace

LocalJob read_job_file(const Path& file) {
  LocalJob job;
  read_document_file(file, [&](const Field& document) {
    JobDraft draft = read_job_draft(document);
    job.submission = std::move(draft.submission);
    job.input_files = std::move(draft.input_files);
    document.for_each_entry([&](std::string_view key, const Field& paths) {
      if (key != "files" || paths.kind() == Kind::null) return;
      paths.for_each_item([&](const Field& path) {
        const Path shipped = path.text(4 * KiB);
        path.blame([&] { job.bundle.add(shipped, file.parent_path()); });
      });
    });
  });
  for (auto& [step, inputs] : job.input_files) inputs.path = file.parent_path() / inputs.path;
  return job;
}

void for_each_input(const LocalJob& job, const TakeInput& take) {
  const std::vector<StepSpec>& steps = job.submission.spec.steps;
  std::string_view listed = job.submission.inputs;
  for (StepIndex step = 0; step < steps.size(); ++step) {
    if (const auto file = job.input_files.find(step); file != job.input_files.end()) {
      read_input_file(file->second, steps[step], [&](std::string_view input) { take(step, input); });
      continue;
    }
    for (std::uint64_t left = steps[step].inputs.value_or(InputSlice{}).count; left > 0; --left) {
      const std::string_view input = listed.substr(0, listed.find('\0'));
      take(step, input);
      listed.remove_prefix(input.size() + 1);
    }
  }
}

void attach_inputs(Api& api, LocalJob& job, const std::function<void(const TakeInput&)>& feed) {
  Submission& submission = job.submission;
  std::vector<StepSpec>& steps = submission.spec.steps;
  std::vector<std::uint64_t> counts(steps.size());
  std::string part;
  std::uint64_t uploaded = 0;
  std::uint64_t count = 0;
  bool is_deep = false;
  feed([&](StepIndex step, std::string_view input) {
    if (part.size() + input.size() >= limits::upload_part) {
      upload_part(api, submission, "inputs", std::exchange(uploaded, count), part);
    }
    part.append(input).push_back('\0');
    is_deep = is_deep || may_be_too_deep(input);
    ++counts.at(step);
    ++count;
  });
  // In the body, a record would be read as part of it: written anew, and refused if it is deep or repeats a key.
  const bool has_records = count > 0 && std::ranges::any_of(steps, &StepSpec::records);
  if (uploaded > 0 || part.size() > inline_inputs || has_records || is_deep || !is_utf8(part)) {
    upload_part(api, submission, "inputs", uploaded, part);
  }
  submission.inputs = std::move(part);
  job.input_files.clear();
  std::uint64_t first = 0;
  for (StepIndex step = 0; step < steps.size(); ++step) {
    if (steps[step].inputs || counts[step] > 0) steps[step].inputs = InputSlice{first, counts[step]};
    first += counts[step];
  }
}

std::string stage(Api& api, LocalJob job) {
  if (!job.input_files.empty()) attach_inputs(api, job, [&](const TakeInput& take) { for_each_input(job, take); });
  Submission& submission = job.submission;
  submission.spec.files = job.bundle.files();
  if (submission.spec.bundle_size() <= largest_inline_bundle) {
    job.bundle.read([&](std::string_view bytes) { submission.bundle += bytes; });
    return submission_json(submission);
  }
  std::string part;
  std::uint64_t offset = 0;
  const auto flush = [&] { upload_part(api, submission, "files", std::exchange(offset, offset + part.size()), part); };
  job.bundle.read([&](std::string_view bytes) {
    if (part.size() + bytes.size() > limits::upload_part) flush();
    part += bytes;
  });
  if (!part.empty()) flush();
  return submission_json(submission);
}

JobId submit(Api& api, std::string_view body) { return from_json<Created>(api.call_once("POST", "/v1/jobs", body)).id; }

ScheduleStatus submit_schedule(Api& api, std::string_view name, std::string_view body) {
  return from_json<ScheduleStatus>(api.call_once("PUT", schedule_route(name), body));
}

}  // namespace dorami::client
