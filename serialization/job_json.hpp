#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/spec.hpp"

namespace dorami {

/// The body of `POST /v1/jobs`.
struct Submission {
  JobSpec spec;
  /// The job's input list, each input ended by a NUL byte, when the steps list their inputs in the body.
  std::string inputs;
  /// The upload that holds the job's bundle, and its input list when steps say `"inputs": {"uploaded": COUNT}`.
  std::optional<JobId> upload;
};

/// Checks all that can be checked without a cluster: fields, types, limits, paths and placeholders. Throws an Error
/// that names the field. Steps keep their order, and take consecutive slices of the input list. The `priority`,
/// `limit` and `max_fails` of a job's only step become the job's, so that `dorami set` changes them.
Submission parse_submission(std::string_view json);

}  // namespace dorami
