#include "coordinator/store/payloads.hpp"

#include "coordinator/store/recovery.hpp"
#include "coordinator/store/schedules.hpp"
#include "serialization/keys.hpp"

namespace dorami {

void Payloads::fill(wire::ToWorker message, const Payload& payload, const Emit& emit) {
  if (std::holds_alternative<wire::Assign>(message)) return fill_assign(message, payload, emit);
  if (auto* data = std::get_if<wire::FileData>(&message))
    data->bytes = read_bytes(reader_, keys::bundle(bundle_owner(reader_, data->job)), payload.span);
  emit(message);
}

void Payloads::fill_assign(wire::ToWorker& message, const Payload& payload, const Emit& emit) {
  auto& assign = std::get<wire::Assign>(message);
  if (assign.checkpoint) {
    assign.checkpoint = reader_.get(keys::checkpoint(assign.first));
    if (!assign.checkpoint) throw no_such_job(assign.first.job);
  }
  std::uint64_t bytes = 0;
  for (std::uint64_t offset = 0; offset < payload.span.count; ++offset) {
    const InputReader::Input input = inputs_.at(assign.first.job, assign.first.step, payload, offset);
    if (offset > 0 && (bytes >= limits::frame_target || input.depth != assign.depth)) {
      emit(message);
      assign.first.index += assign.count;
      assign.fence = assign.fence + assign.count;
      assign.inputs.clear();
      bytes = 0;
    }
    assign.depth = input.depth;
    bytes += assign.inputs.emplace_back(input.bytes).size();
    assign.count = static_cast<std::uint32_t>(assign.inputs.size());
  }
  emit(message);
}

std::vector<std::string> Payloads::inputs(JobId job, StepIndex step, const Payload& payload) {
  std::vector<std::string> inputs;
  for (std::uint64_t bytes = 0; inputs.size() < payload.span.count && bytes < MiB;) {
    bytes += inputs.emplace_back(inputs_.at(job, step, payload, inputs.size()).bytes).size();
  }
  return inputs;
}

wire::Outputs Payloads::outputs(JobId job, StepIndex step, const wire::ReadOutputs& request) {
  OutputPage page = history_.outputs({job, step, request.from.index}, request.from.offset);
  wire::Outputs answer{request.request, std::move(page.bytes)};
  if (page.next) answer.next = {page.next->first, page.next->second};
  return answer;
}

}  // namespace dorami
