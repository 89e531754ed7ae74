#include "coordinator/core/decisions.hpp"

#include <algorithm>

namespace dorami::core {

void weigh(const Need& need, const Worker* chosen, Decision& decision) {
  decision.attempt = need.task != nullptr ? need.task->history.attempts + 1 : 1;
  decision.backlog = need.backlog;
  decision.duration_known = need.step.profile->is_known();
  predict(need, chosen, decision.predictions);
}

Decision& Decisions::add(const Need& need, const Worker& chosen) {
  const bool is_short = need.step.profile->duration_at(chosen.pace) < 100ms;
  Ring& ring = rings_.at(is_short ? 0 : 1);
  if (ring.entries.size() < kept) ring.entries.emplace_back();
  Decision& decision = ring.entries[ring.added++ % kept];
  weigh(need, &chosen, decision);
  return decision;
}

std::vector<const Decision*> Decisions::about(TaskId task) const {
  std::vector<const Decision*> found;
  for (const Ring& ring : rings_) {
    for (const Decision& decision : ring.entries) {
      const TaskId first = decision.first;
      if (first <= task && task < TaskId{first.job, first.step, first.index + decision.count})
        found.push_back(&decision);
    }
  }
  std::ranges::sort(found, {}, [](const Decision* decision) { return std::pair(decision->attempt, decision->at); });
  return found;
}

}  // namespace dorami::core
