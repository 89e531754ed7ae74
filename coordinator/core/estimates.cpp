#include "coordinator/core/estimates.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cmath>

namespace dorami::core {
namespace {

/// A link that turns slow shows within this time, and a stall shorter than it does not show at all.
constexpr Duration rtt_window = 1500ms;
constexpr Duration arrival_window = 1s;

}  // namespace

std::uint64_t LinkEstimate::ping(TimePoint now) {
  unanswered_.push_back(now);
  return answered_ + unanswered_.size();
}

void LinkEstimate::pong(std::uint64_t serial, TimePoint now) {
  if (serial <= answered_ || serial > answered_ + unanswered_.size()) return;
  const auto last = unanswered_.begin() + static_cast<std::ptrdiff_t>(serial - std::exchange(answered_, serial) - 1);
  const Duration sample = now - *last;
  unanswered_.erase(unanswered_.begin(), last + 1);
  learn_bandwidth(sample, now);
  while (!samples_.empty() && samples_.front().at < now - rtt_window) samples_.erase(samples_.begin());
  samples_.push_back({now, sample});
  least_ = std::min(least_.value_or(sample), sample);
  jitter_ += (std::min<Duration>(sample - *rtt(), 20ms) - jitter_) / 4;
}

/// What passed between two pongs is a lower bound, and it is the true figure when the pong had to queue.
void LinkEstimate::learn_bandwidth(Duration sample, TimePoint now) {
  const std::uint64_t bytes = std::exchange(bytes_, 0);
  if (bytes < 128 * KiB || samples_.empty() || now - samples_.back().at < 100ms) return;
  const double rate = static_cast<double>(bytes) / seconds(now - samples_.back().at);
  const bool queued = sample > *rtt() + 20ms;
  bytes_per_second_ = queued ? (bytes_per_second_ + rate) / 2 : std::max(bytes_per_second_, rate);
}

std::optional<Duration> LinkEstimate::rtt() const {
  if (samples_.empty()) return std::nullopt;
  return std::ranges::min(samples_, {}, &Sample::rtt).rtt;
}

Duration LinkEstimate::rtt_at(TimePoint now) const {
  const Duration silence = unanswered_.empty() ? Duration{} : now - unanswered_.front();
  return std::max(rtt().value_or(Duration{}), silence);
}

Duration LinkEstimate::time_to_carry(std::uint64_t bytes) const {
  return scaled(1s, static_cast<double>(bytes) / bytes_per_second_);
}

/// A Kalman filter over logarithms, because a mean of ratios is biased upwards when durations have a heavy tail. With a
/// fixed gain, an uneven command makes equal machines look unequal.
void Pace::add(double log_ratio, double variance) {
  variance_ += 1e-5;
  const double gain = variance_ / (variance_ + std::max(variance, 0.002));
  variance_ *= 1 - gain;
  log_slowness_ = std::clamp(log_slowness_ + (log_ratio - log_slowness_) * gain, -2.5, 2.5) * 0.9999;
  const bool is_noise = std::abs(log_slowness_) < std::max(0.15, std::sqrt(variance_));
  slowness_ = is_noise ? 1 : std::exp(log_slowness_);
}

Profile::Profile(std::uint64_t key, std::optional<Duration> estimate)
    : key_(key),
      estimated_(estimate.has_value()),
      mean_us_(std::max(1.0, static_cast<double>(estimate.value_or(1s).count()))) {}

void Profile::add_success(WorkerId worker, Pace& pace, Duration took, std::uint64_t bytes,
                          std::uint32_t failures_before, TimePoint now) {
  if (samples_ == 0) first_worker_ = worker;
  compared_ = compared_ || worker != first_worker_;
  const double micros = std::max(1.0, static_cast<double>(took.count()));
  const double logarithm = std::log(micros);
  // A very short task times the start of a process, which says little of a machine's speed. Going by this
  // task's own duration would leave out a fast worker's quickest samples, and make it look slower.
  if (compared_ && mean_us_ >= 10'000) pace.add(logarithm - mean_log_, log_variance_);
  if (samples_ > 0) {
    const double surprise = logarithm - pace.log_slowness() - mean_log_;
    log_variance_ += (surprise * surprise - log_variance_) * std::max(1 / static_cast<double>(samples_ + 1), 0.02);
  }

  ++samples_;
  const double weight = std::max(1 / static_cast<double>(samples_), 0.02);
  mean_us_ += (micros / pace.slowness() - mean_us_) * weight;
  deviation_us_ += (std::abs(micros / pace.slowness() - mean_us_) - deviation_us_) * weight;
  mean_log_ += (logarithm - pace.log_slowness() - mean_log_) * weight;
  bytes_ += (static_cast<double>(bytes) - bytes_) * weight;
  failures_per_success_ += (failures_before - failures_per_success_) * weight;
  last_success_ = now;
}

Duration Profile::duration_at(const Pace& pace) const {
  return std::max(1us, scaled(1us, mean_us_ * (is_known() ? pace.slowness() : 1)));
}

std::uint32_t Profile::unlikely_streak() const {
  // Only failures that a success on the same worker followed count as ordinary, so a broken worker can't raise the bar.
  const double rate = std::clamp(failures_per_success_ / (1 + failures_per_success_), 0.04, 0.99);
  return static_cast<std::uint32_t>(std::ceil(std::log(1e-4) / std::log(rate)));
}

std::shared_ptr<Profile> Profiles::of(const StepSpec& step) {
  std::size_t key = boost::hash_range(step.run.begin(), step.run.end());
  boost::hash_combine(key, step.range ? step.range->chunk.value_or(1) : 1);
  boost::hash_combine(key, step.handler);
  boost::hash_combine(key, step.estimate.value_or(Duration{}).count());
  if (young_.size() >= 5000) old_ = std::exchange(young_, {});
  std::shared_ptr<Profile>& profile = young_[key];
  if (!profile) {
    const auto known = old_.find(key);
    profile = known == old_.end() ? std::make_shared<Profile>(key, step.estimate) : known->second;
  }
  return profile;
}

void ArrivalRate::add(Duration work, TimePoint now) {
  // One long task is not a stream of arrivals.
  slots_ = busy_slots(now) + std::min(1.0, seconds(work) / seconds(arrival_window));
  at_ = now;
}

double ArrivalRate::busy_slots(TimePoint now) const {
  return slots_ == 0 ? 0 : slots_ * std::exp(-seconds(now - at_) / seconds(arrival_window));
}

}  // namespace dorami::core
