#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/core/estimates.hpp"

namespace dorami::core {

/// Failures in a row of one command on one worker.
struct Streak {
  std::shared_ptr<const Profile> profile;
  std::uint32_t length = 0;
  TimePoint began_at{};
  TimePoint last_at{};
  /// When it became too long to be chance; `never` until then.
  TimePoint unlikely_at = never;
  Duration probe_wait{};
  TimePoint probe_at{};

  [[nodiscard]] bool is_unlikely() const { return unlikely_at != never; }
  /// The command has succeeded elsewhere meanwhile.
  [[nodiscard]] bool is_confirmed() const { return is_unlikely() && profile->last_success() > began_at; }
};

/// The evidence that a worker is broken. It is kept by command, since a worker that lacks one tool can run the rest.
class Doubts {
 public:
  /// True if this failure made the streak unlikely.
  bool add_failure(const std::shared_ptr<Profile>& profile, TimePoint now);
  /// Returns the length of the streak that it ends.
  std::uint32_t add_success(const Profile& profile);
  /// The worker itself failed, as with a full disk: it rests, longer each time.
  void add_fault(std::string error, TimePoint now);
  /// A task of that command was sent. If it is in doubt, that was a probe, and the next one waits longer.
  void note_send(const Profile& profile, TimePoint now);
  void forget_old(TimePoint now);

  [[nodiscard]] const Streak* streak_of(const Profile& profile) const;
  [[nodiscard]] TimePoint rests_until() const { return rests_until_; }
  /// Set while users should see the worker as suspect.
  [[nodiscard]] std::optional<std::string> reason() const;

 private:
  std::map<std::uint64_t, Streak> streaks_;
  std::string fault_;
  Duration rest_{};
  TimePoint rests_until_ = TimePoint::min();
};

}  // namespace dorami::core
