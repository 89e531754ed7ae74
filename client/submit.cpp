#include "client/submit.hpp"

#include <fmt/core.h>

#include "client/document_file.hpp"
#include "common/digest.hpp"
#include "common/text.hpp"

namespace dorami::client {
namespace {

constexpr std::size_t inline_inputs = 256 * KiB;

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
    for (const std::string& path : draft.paths) job.bundle.add(path, file.parent_path());
  });
  return job;
}

void attach_inputs(Api& api, LocalJob& job, InputList& inputs) {
  Submission& submission = job.submission;
  std::string part;
  std::uint64_t uploaded = 0;
  std::uint64_t count = 0;
  for (; const auto input = inputs.next(); ++count) {
    if (part.size() + input->size() >= limits::upload_part) {
      upload_part(api, submission, "inputs", std::exchange(uploaded, count), part);
    }
    part.append(*input).push_back('\0');
  }
  if (uploaded > 0 || part.size() > inline_inputs || !is_utf8(part))
    upload_part(api, submission, "inputs", uploaded, part);
  submission.inputs = std::move(part);
  submission.spec.steps.at(0).inputs = InputSlice{0, count};
}

std::string stage(Api& api, LocalJob job) {
  Submission& submission = job.submission;
  submission.spec.files = job.bundle.files();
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

JobId submit(Api& api, std::string_view body) {
  net::Call request{.method = "POST",
                    .target = "/v1/jobs",
                    .headers = {{"content-type", "application/json"}, {"idempotency-key", random_hex(16)}},
                    .body = body};
  return from_json<Created>(api.call([&] { return request; })).id;
}

}  // namespace dorami::client
