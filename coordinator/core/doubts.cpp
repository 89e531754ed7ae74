#include "coordinator/core/doubts.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dorami::core {
namespace {

constexpr Duration longest_wait = 1min;
constexpr Duration memory = 5min;
constexpr std::size_t most_streaks = 256;

}  // namespace

bool Doubts::add_failure(const std::shared_ptr<Profile>& profile, TimePoint now) {
  if (streaks_.size() >= most_streaks && !streaks_.contains(profile->key())) {
    streaks_.erase(std::ranges::min_element(streaks_, {}, [](const auto& entry) { return entry.second.last_at; }));
  }
  Streak& streak = streaks_.try_emplace(profile->key(), Streak{.profile = profile, .began_at = now}).first->second;
  ++streak.length;
  streak.last_at = now;
  if (streak.is_unlikely() || streak.length < profile->unlikely_streak()) return false;
  streak.unlikely_at = now;
  streak.probe_wait = 250ms;
  streak.probe_at = now + streak.probe_wait;
  return true;
}

std::uint32_t Doubts::add_success(const Profile& profile) {
  rest_ = {};
  const auto streak = streaks_.extract(profile.key());
  return streak ? streak.mapped().length : 0;
}

void Doubts::add_fault(std::string error, TimePoint now) {
  fault_ = std::move(error);
  if (now < rests_until_) return;
  rest_ = std::clamp<Duration>(rest_ * 2, 1s, 15s);
  rests_until_ = now + rest_;
}

void Doubts::note_send(const Profile& profile, TimePoint now) {
  const auto found = streaks_.find(profile.key());
  if (found == streaks_.end() || !found->second.is_unlikely() || now < found->second.probe_at) return;
  Streak& streak = found->second;
  streak.probe_wait = std::min(streak.probe_wait * 4, longest_wait);
  streak.probe_at = now + streak.probe_wait;
}

void Doubts::forget_old(TimePoint now) {
  std::erase_if(streaks_, [&](const auto& entry) { return entry.second.last_at + memory < now; });
  if (rests_until_ + memory < now) rest_ = {};
}

const Streak* Doubts::streak_of(const Profile& profile) const {
  const auto found = streaks_.find(profile.key());
  return found == streaks_.end() ? nullptr : &found->second;
}

std::optional<std::string> Doubts::reason() const {
  if (rest_ > Duration{}) return fault_;
  for (const auto& [key, streak] : streaks_) {
    if (streak.is_confirmed()) {
      return fmt::format("it failed {} tasks in a row of a command that succeeds elsewhere", streak.length);
    }
  }
  return std::nullopt;
}

}  // namespace dorami::core
