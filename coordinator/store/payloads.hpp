#pragma once
#include <functional>

#include "coordinator/store/sequences.hpp"
#include "serialization/wire.hpp"

namespace dorami {

/// Completes the core's messages with the bytes that only the store holds.
class Payloads {
 public:
  using Emit = std::function<void(const wire::ToWorker&)>;

  explicit Payloads(Reader& reader) : reader_(reader), inputs_(reader) {}
  /// `span` is where the payload is in the job's input list or bundle. An Assign with large inputs becomes several.
  /// Throws an Error of Fault::not_found if the job has been removed.
  void fill(wire::ToWorker message, stored::Interval span, const Emit& emit);

 private:
  void fill_assign(wire::ToWorker& message, stored::Interval span, const Emit& emit);

  Reader& reader_;
  InputReader inputs_;
};

}  // namespace dorami
