#pragma once
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>

#include "common/spec.hpp"

/// What placement learns by measuring. Each thing is estimated apart, so that a slow link is never mistaken for a slow
/// command or a slow machine.
namespace dorami::core {

enum class WorkerId : std::uint64_t {};

/// One link, as the coordinator's own pings show it.
class LinkEstimate {
 public:
  /// Returns the serial to send.
  std::uint64_t ping(TimePoint now);
  void pong(std::uint64_t serial, TimePoint now);
  void count_bytes(std::uint64_t bytes) { bytes_ += bytes; }

  /// The shortest of the recent samples, because our own queued bytes inflate the mean. Empty until the first: an
  /// unmeasured worker must not look like the nearest one.
  [[nodiscard]] std::optional<Duration> rtt() const;
  /// Like `rtt`, but no less than the age of an unanswered ping, so that a frozen worker soon attracts nothing.
  [[nodiscard]] Duration rtt_at(TimePoint now) const;
  /// Half the least sample ever, for when too much would do harm and too little would not.
  [[nodiscard]] Duration least_one_way() const { return least_.value_or(Duration{}) / 2; }
  [[nodiscard]] Duration jitter() const { return jitter_; }
  [[nodiscard]] Duration time_to_carry(std::uint64_t bytes) const;
  /// False for the first few samples, which a starting process inflates.
  [[nodiscard]] bool is_warm() const { return answered_ >= 3; }

 private:
  struct Sample {
    TimePoint at;
    Duration rtt;
  };
  void learn_bandwidth(Duration sample, TimePoint now);

  boost::container::small_vector<TimePoint, 2> unanswered_;
  std::uint64_t answered_ = 0;
  boost::container::small_vector<Sample, 5> samples_;
  std::optional<Duration> least_;
  Duration jitter_{};
  std::uint64_t bytes_ = 0;
  double bytes_per_second_ = 12.5e6;
};

/// How a worker's durations compare with other workers' for the same commands.
class Pace {
 public:
  /// `log_ratio` is the logarithm of a task's duration over its command's usual one, and `variance` is how much that
  /// varies by itself.
  void add(double log_ratio, double variance);
  [[nodiscard]] double log_slowness() const { return log_slowness_; }
  /// Exactly 1 while the difference could be noise.
  [[nodiscard]] double slowness() const { return slowness_; }

 private:
  double log_slowness_ = 0;
  double variance_ = 0.25;
  double slowness_ = 1;
};

/// One command, over all jobs that run it.
class Profile {
 public:
  /// A user's estimate stands until the first success.
  Profile(std::uint64_t key, std::optional<Duration> estimate);

  /// `failures_before` is how many failed in a row on that worker before this success.
  void add_success(WorkerId worker, Pace& pace, Duration took, std::uint64_t bytes, std::uint32_t failures_before,
                   TimePoint now);

  [[nodiscard]] std::uint64_t key() const { return key_; }
  [[nodiscard]] bool is_known() const { return samples_ > 0 || estimated_; }
  /// How many of its tasks one process runs at once.
  [[nodiscard]] std::uint32_t sharing() const { return sharing_; }
  void set_sharing(std::uint32_t tasks) { sharing_ = tasks; }
  /// With no success yet, a guess that is long beside any round trip, so that a first batch spreads out.
  [[nodiscard]] Duration duration_at(const Pace& pace) const;
  /// The mean distance of a duration from the usual one, as a share of the usual one.
  [[nodiscard]] double unevenness() const { return deviation_us_ / mean_us_; }
  [[nodiscard]] std::uint64_t output_bytes() const { return static_cast<std::uint64_t>(bytes_); }
  [[nodiscard]] TimePoint last_success() const { return last_success_; }
  /// The number of failures in a row that its ordinary failure rate does not explain.
  [[nodiscard]] std::uint32_t unlikely_streak() const;

 private:
  std::uint64_t key_;
  bool estimated_;
  double mean_us_;
  std::uint32_t sharing_ = 1;
  std::uint64_t samples_ = 0;
  double deviation_us_ = 0;
  double mean_log_ = 0;
  double log_variance_ = 1;
  double bytes_ = 0;
  double failures_per_success_ = 0;
  WorkerId first_worker_{};
  bool compared_ = false;
  TimePoint last_success_ = TimePoint::min();
};

/// Remembers the profiles of between 5,000 and 10,000 recent commands.
class Profiles {
 public:
  std::shared_ptr<Profile> of(const StepSpec& step);

 private:
  using Generation = std::unordered_map<std::uint64_t, std::shared_ptr<Profile>>;
  Generation young_;
  Generation old_;
};

/// A decaying measure of the work that arrives: how many slots it would keep busy.
class ArrivalRate {
 public:
  void add(Duration work, TimePoint now);
  [[nodiscard]] double busy_slots(TimePoint now) const;

 private:
  double slots_ = 0;
  TimePoint at_{};
};

}  // namespace dorami::core
