#pragma once
#include <string>

#include "client/api.hpp"
#include "client/bundle.hpp"
#include "client/input_list.hpp"
#include "serialization/job_json.hpp"

namespace dorami::client {

/// A job whose files are still on this machine.
struct LocalJob {
  Submission submission;
  Bundle bundle;
};

/// Its `files` are relative to the job file. Throws an Error that names the file and the line.
LocalJob read_job_file(const Path& file);

/// Makes `inputs` those of the job's only step. A short list in UTF-8 stays in the job, so that one request submits it;
/// any other is uploaded part by part.
void attach_inputs(Api& api, LocalJob& job, InputList& inputs);

/// Uploads the job's files, and returns the body of its submit.
std::string stage(Api& api, LocalJob job);

/// Returns once the job is durable. However often the request is tried, it makes one job.
JobId submit(Api& api, std::string_view body);

}  // namespace dorami::client
