#include "worker/executor/outbox.hpp"

#include "common/overloaded.hpp"

namespace dorami::exec {
namespace {

bool is_bulk(const Report& report) {
  return std::holds_alternative<wire::Piece>(report) || std::holds_alternative<wire::Checkpoint>(report);
}

std::uint64_t weight(const Report& report) {
  const auto payload =
      Overloaded{[](const wire::Finished& end) {
                   return end.error.size() + end.output.bytes.size() + end.log.bytes.size() + end.files.bytes.size();
                 },
                 [](const wire::Spawn& spawn) {
                   std::size_t size = 0;
                   for (const std::string& input : spawn.inputs) size += sizeof(std::string) + input.size();
                   return size;
                 },
                 [](const auto& bulk) { return bulk.bytes.size(); }};
  return sizeof(Report) + std::visit(payload, report);
}

}  // namespace

void Outbox::add(Report&& report) {
  const std::uint64_t size = weight(report);
  bytes_ += size;
  unsent_bytes_ += size;
  if (is_bulk(report)) window_.take(size);
  kept_.push_back({std::move(report)});
}

void Outbox::send(std::vector<wire::FromWorker>& messages, TimePoint now) {
  if (sent_ == kept_.size()) return;
  ++marks_;
  for (; sent_ < kept_.size(); ++sent_) {
    Kept& kept = kept_[sent_];
    kept.mark = marks_;
    kept.sent = now;
    std::visit([&](const auto& report) { messages.emplace_back(report); }, kept.report);
  }
  messages.emplace_back(wire::Mark{marks_});
  unsent_bytes_ = 0;
}

std::optional<Report> Outbox::pop_acknowledged(std::uint64_t serial, TimePoint now) {
  if (sent_ == 0 || kept_.front().mark > serial) return std::nullopt;
  Kept kept = std::move(kept_.front());
  kept_.pop_front();
  --sent_;
  if (is_bulk(kept.report)) window_.adapt(weight(kept.report), now - kept.sent);
  release(kept.report);
  return std::move(kept.report);
}

void Outbox::rewind(const std::function<bool(Fence)>& discard) {
  std::erase_if(kept_, [&](const Kept& kept) {
    const bool gone = discard(std::visit([](const auto& report) { return report.fence; }, kept.report));
    if (gone) release(kept.report);
    return gone;
  });
  sent_ = 0;
  unsent_bytes_ = bytes_;
}

void Outbox::release(const Report& report) {
  bytes_ -= weight(report);
  if (is_bulk(report)) window_.give_back(weight(report));
}

}  // namespace dorami::exec
