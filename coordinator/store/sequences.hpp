#pragma once
#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/store/store.hpp"
#include "serialization/payload.hpp"

/// Input lists, bundles and streams, which are stored in parts so that none is ever held whole. Reading a part that is
/// not there throws an Error of Fault::not_found, since the job may just have been removed.
namespace dorami {

/// `list` holds inputs, each ended by a NUL byte. Throws an Error if one is too long or is not ended.
void write_inputs(Batch& batch, JobId job, std::uint64_t first, std::string_view list);
void write_bundle(Batch& batch, JobId job, std::uint64_t offset, std::string_view bytes);
/// Throws an Error unless the parts of an upload cover exactly so many inputs and bytes of files.
void check_upload(Reader& reader, JobId job, std::uint64_t inputs, std::uint64_t bundle_size);
/// The mean size of a job's first inputs.
std::uint64_t typical_input_size(Reader& reader, JobId job);

std::string read_bytes(Reader& reader, const std::string& sequence, stored::Interval span);
/// Up to `most` bytes of a task's output or log.
std::string read_content(Reader& reader, TaskId task, Stream stream, const stored::Content& content,
                         std::uint64_t offset, std::uint64_t most);

/// Keeps the last few parts that it read, since inputs are wanted nearly in order.
class InputReader {
 public:
  explicit InputReader(Reader& reader) : reader_(reader) {}
  struct Input {
    /// It lasts until the next call.
    std::string_view bytes;
    std::uint32_t depth = 0;
  };
  /// The input `offset` places into a payload of this step.
  Input at(JobId job, StepIndex step, const Payload& payload, std::uint64_t offset = 0);

 private:
  /// A job, and a step for spawned inputs.
  using List = std::pair<JobId, std::optional<StepIndex>>;
  struct Part {
    List of;
    stored::Interval span;
    std::string list;
    /// Where each input starts, and then the end.
    std::vector<std::uint32_t> starts;
  };
  Part read_part(const List& of, std::uint64_t position);

  Reader& reader_;
  /// The latest first.
  std::list<Part> parts_;
};

}  // namespace dorami
