#include <fmt/core.h>

#include "serialization/codec.hpp"
#include "tests/bench/sim/figures.hpp"

namespace dorami::sim {
namespace {

/// Microseconds for each task.
struct Cost {
  /// The scheduling passes, with the pings that they send.
  double placing = 0;
  /// Reading reports and making commits.
  double recording = 0;
};

template <class Work>
void add_time(double& microseconds, Work work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  microseconds += std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - began).count();
}

/// The core alone, with workers of 4 slots that do nothing but answer on time. The full simulator's own work would
/// hide what is measured.
class BareFleet {
 public:
  explicit BareFleet(std::size_t size) {
    for (std::size_t index = 0; index < size; ++index) {
      workers_.push_back({random_.between(1ms, 250ms)});
      const std::string name = 'w' + std::to_string(index);
      core_.link_opened(core::LinkId{index + 1});
      say(index, now_, wire::Hello{.name = name, .identity = name, .boot = name, .slots = 4});
    }
    run_until([&] { return now_ > TimePoint{2s}; });
  }

  /// For tasks of about a second, while a batch keeps every slot busy.
  Cost measure() {
    const StepSpec step{.name = "main", .run = {"sleep"}, .range = Range{1, 1'000'000'000}};
    expect(!core_.submit(core_.new_job_id(), {{.steps = {step}}}, {}), "a job is taken");
    run_until([&] { return sent_ > 8 * workers_.size(); });
    const std::uint64_t before = sent_;
    spent_ = {};
    run_until([&] { return sent_ > before + 200'000; });
    const auto tasks = static_cast<double>(sent_ - before);
    return {spent_.placing / tasks, spent_.recording / tasks};
  }

 private:
  struct Bare {
    Duration rtt{};
    /// In send time.
    std::array<TimePoint, 4> free_at{};
  };

  void say(std::size_t worker, TimePoint at, const wire::FromWorker& message) {
    frames_.emplace(at, std::pair(core::LinkId{worker + 1}, encode(message)));
  }

  void hear(std::size_t index, const wire::ToWorker& message) {
    Bare& worker = workers_[index];
    if (const auto* ping = std::get_if<wire::Ping>(&message)) say(index, now_ + worker.rtt, wire::Pong{ping->serial});
    const auto* assign = std::get_if<wire::Assign>(&message);
    for (std::uint32_t task = 0; assign != nullptr && task < assign->count; ++task, ++sent_) {
      TimePoint& slot = *std::ranges::min_element(worker.free_at);
      const Duration took = 500ms + random_.up_to(1s);
      slot = std::max(slot, now_);
      say(index, slot + worker.rtt, wire::Started{assign->fence + task});
      slot += took;
      say(index, slot + worker.rtt, wire::Finished{.fence = assign->fence + task, .took = took});
    }
  }

  void run_until(const std::function<bool()>& done) {
    while (!done()) {
      core_.set_time({now_});
      while (!frames_.empty() && frames_.begin()->first <= now_) {
        const auto frame = frames_.extract(frames_.begin());
        add_time(spent_.recording, [&] { core_.frame(frame.mapped().first, frame.mapped().second); });
      }
      if (core_.wants_commit() && now_ >= disk_free_at_) {
        add_time(spent_.recording, [&] { core_.take_commit(); });
        core_.committed();
        disk_free_at_ = now_ + 1ms;
      }
      TimePoint wake = never;
      add_time(spent_.placing, [&] { wake = core_.advance(); });
      for (const core::Send& send : std::exchange(core_.effects(), {}).sends) hear(number(send.link) - 1, send.message);
      now_ = std::max(now_ + 100us, std::min(wake, frames_.empty() ? never : frames_.begin()->first));
    }
  }

  Random random_{1};
  TimePoint now_{};
  core::Core core_{{}, {}, {}};
  std::vector<Bare> workers_;
  std::multimap<TimePoint, std::pair<core::LinkId, std::string>> frames_;
  TimePoint disk_free_at_{};
  std::uint64_t sent_ = 0;
  Cost spent_;
};

}  // namespace

void report_placement_cost() {
  for (int round = 0; round < 5; ++round) {
    const Cost few = BareFleet(10).measure();
    const Cost many = BareFleet(10'000).measure();
    for (const auto& [what, part] : {std::pair("Placing", &Cost::placing), std::pair("Recording", &Cost::recording)}) {
      fmt::print("{} a task: {:.1f} us with 10 workers, {:.1f} us with 10,000, ratio {:.2f}\n", what, few.*part,
                 many.*part, many.*part / few.*part);
    }
  }
}

}  // namespace dorami::sim
