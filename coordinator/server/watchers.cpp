#include "coordinator/server/watchers.hpp"

namespace dorami::server {

Watchers::Watchers(net::Loop& loop) : timer_(loop, [this] { expire(); }) {}

void Watchers::watch(const Call& call, JobId job, std::optional<Duration> patience, Look look) {
  Watch watch{call, std::move(look), patience ? net::now() + *patience : never};
  if (is_answered(watch, patience == Duration{})) return;
  const Key key{job, ++serial_};
  deadlines_.emplace(watch.deadline, key);
  watches_.emplace(key, std::move(watch));
  call.exchange().on_abandoned([this, key] { forget(key); });
  timer_.set(deadlines_.begin()->first);
}

void Watchers::wake(const std::vector<JobId>& jobs) {
  for (const JobId job : jobs) {
    for (auto next = watches_.lower_bound({job, 0}); next != watches_.end() && next->first.first == job;) {
      const auto watch = next++;
      if (is_answered(watch->second, false)) forget(watch->first);
    }
  }
}

void Watchers::dismiss(const Error& error) {
  deadlines_.clear();
  for (const auto& [key, watch] : std::exchange(watches_, {})) watch.call.respond(problem_for(error));
}

bool Watchers::is_answered(const Watch& watch, bool out_of_time) {
  bool answered = true;
  watch.call.guard([&] { answered = watch.look(watch.call, out_of_time); });
  return answered;
}

void Watchers::forget(Key key) {
  if (const auto watch = watches_.extract(key)) deadlines_.erase({watch.mapped().deadline, key});
}

void Watchers::expire() {
  while (!deadlines_.empty() && deadlines_.begin()->first <= net::now()) {
    const Key key = deadlines_.begin()->second;
    is_answered(watches_.at(key), true);
    forget(key);
  }
  if (!deadlines_.empty()) timer_.set(deadlines_.begin()->first);
}

}  // namespace dorami::server
