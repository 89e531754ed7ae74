#include "coordinator/store/payloads.hpp"

#include "coordinator/store/recovery.hpp"
#include "coordinator/store/schedules.hpp"
#include "serialization/keys.hpp"

namespace dorami {

void Payloads::fill(wire::ToWorker message, stored::Interval span, const Emit& emit) {
  if (std::holds_alternative<wire::Assign>(message)) return fill_assign(message, span, emit);
  if (auto* data = std::get_if<wire::FileData>(&message))
    data->bytes = read_bytes(reader_, keys::bundle(bundle_owner(reader_, data->job)), span);
  emit(message);
}

void Payloads::fill_assign(wire::ToWorker& message, stored::Interval span, const Emit& emit) {
  auto& assign = std::get<wire::Assign>(message);
  if (assign.checkpoint) {
    assign.checkpoint = reader_.get(keys::checkpoint(assign.first));
    if (!assign.checkpoint) throw no_such_job(assign.first.job);
  }
  if (span.count == 0) return emit(message);
  std::uint64_t bytes = 0;
  for (std::uint64_t position = span.first; position < span.end(); ++position) {
    bytes += assign.inputs.emplace_back(inputs_.at(assign.first.job, position)).size();
    if (bytes < limits::frame_target && position + 1 < span.end()) continue;
    assign.count = static_cast<std::uint32_t>(assign.inputs.size());
    emit(message);
    assign.first.index += assign.count;
    assign.fence = assign.fence + assign.count;
    assign.inputs.clear();
    bytes = 0;
  }
}

}  // namespace dorami
