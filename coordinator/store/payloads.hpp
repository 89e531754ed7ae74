#pragma once
#include <functional>

#include "coordinator/store/job_history.hpp"
#include "serialization/wire.hpp"

namespace dorami {

/// Gives the core, and its messages, the bytes that only the store holds. Throws an Error of Fault::not_found if the
/// job has been removed.
class Payloads {
 public:
  using Emit = std::function<void(const wire::ToWorker&)>;

  explicit Payloads(Reader& reader) : reader_(reader), inputs_(reader), history_(reader) {}
  /// An Assign with large inputs, or with inputs of several depths, becomes several.
  void fill(wire::ToWorker message, const Payload& payload, const Emit& emit);
  /// The first of these inputs, and as many more as fit in about a megabyte.
  std::vector<std::string> inputs(JobId job, StepIndex step, const Payload& payload);
  wire::Outputs outputs(JobId job, StepIndex step, const wire::ReadOutputs& request);

 private:
  void fill_assign(wire::ToWorker& message, const Payload& payload, const Emit& emit);

  Reader& reader_;
  InputReader inputs_;
  JobHistory history_;
};

}  // namespace dorami
