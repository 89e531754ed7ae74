#pragma once
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "coordinator/core/core.hpp"
#include "coordinator/store/payloads.hpp"
#include "tests/sim/harness/auditor.hpp"
#include "tests/sim/harness/memory_store.hpp"
#include "tests/sim/harness/network.hpp"

namespace dorami::sim {

/// Whether a dying process's peers are told, as they are unless its whole machine goes.
enum class Death : std::uint8_t { noticed, silent };

/// The real core, in a shell like the server's.
class CoordinatorHost : public Process, public Endpoint {
 public:
  CoordinatorHost(World& world, MemoryStore& store, Auditor& auditor)
      : Process(world, "coordinator"), store_(store), auditor_(auditor) {}

  void start();
  /// A commit that is under way may land or not.
  void kill(Death death = Death::noticed);
  /// The commit that is under way fails, and it recovers from the store.
  void set_disk_full(bool full);
  [[nodiscard]] bool disk_full() const { return settings_.disk_full; }

  // What users ask. Only while it is `responsive`.
  JobId submit(JobPlan plan);
  void cancel(JobId job);
  void pause(JobId job);
  void resume(JobId job);
  void change(JobId job, const JobChange& change);
  /// These do nothing unless the job's end is stored.
  void retry(JobId job);
  void remove(JobId job);
  void drain(const std::string& worker, std::optional<Duration> grace = {});
  /// Whether a request about it has yet to be answered.
  [[nodiscard]] bool is_busy_with(JobId job) const { return asked_.contains(job); }
  [[nodiscard]] bool is_idle() const {
    return !commit_ && !core_->wants_commit() && replies_.empty() && drafts_.empty();
  }
  [[nodiscard]] const core::Core& core() { return timed_core(); }

  void arrive(const ConnectionPtr& connection, Packet packet) override;

  /// A commit takes `commit_time`, plus up to `commit_spread`.
  Duration commit_time{};
  Duration commit_spread{};
  /// The calendar time at which the simulation began, by this machine's clock.
  WallTime wall_origin = std::chrono::sys_days{std::chrono::year{2030} / 1 / 1};
  /// The chance that a frame ends after a message.
  double frame_splits = 0;

 private:
  /// Says whether the stored job is as its user was told; it is empty if there is none.
  using Promise = std::function<bool(const std::optional<stored::Summary>&)>;
  struct Reply {
    JobId job{};
    Promise promise;
  };
  struct Pending {
    core::Commit commit;
    std::vector<Reply> replies;
    std::vector<JobId> removals;
  };

  TimePoint step() override;
  core::Core& timed_core();
  void recover();
  void forget_everything(Death death);
  void receive(const ConnectionPtr& connection, const Packet& packet);
  void notice_hello(const Connection& connection, std::string_view frame);
  void notice_expiries();
  void send(std::vector<core::Send> sends);
  void begin_commit();
  void land_commit();
  void finish_commit();
  void answer_after_commit(JobId job, Promise promise);
  [[nodiscard]] std::optional<stored::Summary> ended_summary(JobId job);

  MemoryStore& store_;
  Auditor& auditor_;
  core::Settings settings_;
  std::optional<core::Core> core_;
  std::optional<Payloads> payloads_;

  std::uint64_t last_link_ = 0;
  std::map<core::LinkId, ConnectionPtr> links_;
  /// Those that the kernel has taken, and a frozen process has not.
  std::vector<ConnectionPtr> unaccepted_;
  std::set<std::string> lost_;

  Batch batch_;
  std::vector<Reply> replies_;
  std::vector<JobId> removals_;
  std::multiset<JobId> asked_;
  std::set<JobId> drafts_;
  std::optional<Pending> commit_;
  std::uint64_t commits_ = 0;
};

}  // namespace dorami::sim
