#include "coordinator/server/activity_log.hpp"

#include <algorithm>

#include "common/net/loop.hpp"

namespace dorami::server {
namespace {

constexpr Duration sample_spacing = 2s;
constexpr std::size_t kept_samples = 150;

template <class Value>
void push_sample(std::deque<Value>& values, Value value) {
  if (values.size() == kept_samples) values.pop_front();
  values.push_back(value);
}

std::uint64_t cursor_of(const ActivitySample& sample) { return sample.at.time_since_epoch().count(); }

}  // namespace

void ActivityLog::count(const core::Tally& tally) {
  next_.succeeded += tally.succeeded;
  next_.failed += tally.failed;
}

void ActivityLog::sample_if_due(const core::Core& core) {
  const TimePoint now = net::now();
  if (sampled_at_ && now < *sampled_at_ + sample_spacing) return;
  const core::Backlog backlog = core.backlog();
  // Cursors are times, so they must rise even when the calendar is set back.
  next_.at = samples_.empty() ? net::wall_now() : std::max(net::wall_now(), samples_.back().at + 1us);
  next_.span_ms = in_ms(sampled_at_ ? now - *sampled_at_ : sample_spacing);
  next_.waiting = backlog.waiting;
  next_.running = backlog.running;
  push_sample(samples_, std::exchange(next_, {}));
  sampled_at_ = now;

  auto known = std::exchange(rtts_, {});
  for (const WorkerStatus& worker : core.workers()) {
    auto entry = known.extract(worker.name);
    push_sample(entry ? rtts_.insert(rtts_.end(), std::move(entry))->second : rtts_[worker.name], worker.rtt_ms);
  }
}

Activity ActivityLog::after(std::uint64_t cursor) const {
  Activity activity{.items = {std::ranges::upper_bound(samples_, cursor, {}, cursor_of), samples_.end()}};
  activity.next = std::to_string(activity.items.empty() ? cursor : cursor_of(samples_.back()));
  if (activity.items.empty()) return activity;
  for (const auto& [name, values] : rtts_) {
    const auto count = static_cast<std::ptrdiff_t>(std::min(values.size(), activity.items.size()));
    activity.rtt_ms[name].assign(values.end() - count, values.end());
  }
  return activity;
}

}  // namespace dorami::server
