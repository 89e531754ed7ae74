#pragma once
#include <functional>
#include <map>
#include <string>

#include "client/api.hpp"
#include "client/bundle.hpp"
#include "serialization/job_json.hpp"

namespace dorami::client {

/// A job whose files are still on this machine.
struct LocalJob {
  Submission submission;
  Bundle bundle;
  /// These steps have no inputs in `submission`.
  std::map<StepIndex, InputFile> input_files;
};

/// Its paths are relative to the job file. Throws an Error that names the file and the line.
LocalJob read_job_file(const Path& file);

/// Takes one input of a step, in its stored form. Steps come in their order.
using TakeInput = std::function<void(StepIndex, std::string_view)>;

/// Goes through the inputs that the job lists and those in its `input_files`.
void for_each_input(const LocalJob& job, const TakeInput& take);

/// Makes what `feed` gives the job's inputs, in place of any that it had. A short list in UTF-8 stays in the job, so
/// that one request submits it; any other is uploaded as it comes.
void attach_inputs(Api& api, LocalJob& job, const std::function<void(const TakeInput&)>& feed);

/// Returns the body of the job's submit. Its files and its `input_files` are in that if they are small, and are
/// otherwise uploaded.
std::string stage(Api& api, LocalJob job);

/// Returns once the job is durable. However often the request is tried, it makes one job.
JobId submit(Api& api, std::string_view body);

/// Makes the schedule of a job that has one, or replaces that of the same name.
ScheduleStatus submit_schedule(Api& api, std::string_view name, std::string_view body);

}  // namespace dorami::client
