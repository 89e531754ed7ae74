#pragma once
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"
#include "common/views.hpp"

namespace dorami {

class Field;

/// The most bytes of files that a job's request may carry itself. More go up in an upload.
inline constexpr std::uint64_t largest_inline_bundle = 256 * KiB;

/// The body of `POST /v1/jobs`.
struct Submission {
  JobSpec spec;
  /// The job's input list, each input ended by a NUL byte, when the steps list their inputs in the body. See
  /// common/inputs.hpp for the tagged ones.
  std::string inputs;
  /// The bytes of all its files, end to end, when the body carries them as `files_base64`.
  std::string bundle;
  /// The upload that holds any other bundle, and the input list when steps say `"inputs": {"uploaded": COUNT}`.
  std::optional<JobId> upload;
  /// With it, the job is not run now but at these times. It then has a name, which is the schedule's.
  std::optional<ScheduleSpec> schedule;
};

/// Checks all that can be checked without a cluster: fields, types, limits, paths and placeholders. Throws an Error
/// that names the field. Steps keep their order, and take consecutive slices of the input list. The `priority`,
/// `limit` and `max_fails` of a job's only step become the job's, so that `dorami set` changes them.
Submission parse_submission(std::string_view json);

/// The body that parse_submission reads back. A job whose `inputs` is empty takes its steps' inputs from the upload.
/// Throws an Error if some text is not UTF-8.
std::string submission_json(const Submission& submission);

enum class InputFormat : std::uint8_t { lines, nul, csv, jsonl };

/// A file on the client's machine that holds a step's inputs.
struct InputFile {
  InputFormat format = InputFormat::lines;
  /// "-" is standard input.
  std::string path;
  /// As iconv names it. With none, records and a handler's inputs are in UTF-8, and other inputs are any bytes.
  std::string encoding;
  /// Columns that a CSV file must have, besides those that the step's placeholders name.
  std::vector<std::string> columns;
};

/// A job as people write it: the same schema, but with no `upload` or `files_base64`, and its `files`, which are paths
/// on the client's machine, are left to the caller.
struct JobDraft {
  Submission submission;
  /// These steps have no inputs yet.
  std::map<StepIndex, InputFile> input_files;
};
JobDraft read_job_draft(const Field& document);

/// Sets what the job file calls `key`: on the job if it has such a key, or else on each of its steps. A map adds to the
/// entries that are there.
void set_job_option(JobSpec& job, std::string_view key, const Field& value);
void set_schedule_option(ScheduleSpec& schedule, std::string_view key, const Field& value);
void set_change_option(JobChange& change, std::string_view key, const Field& value);

/// The JSON Schema of a job file, for editors.
std::string job_schema();

}  // namespace dorami
