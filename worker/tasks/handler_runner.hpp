#pragma once
#include <list>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "worker/tasks/handler.hpp"
#include "worker/tasks/runner.hpp"
#include "worker/tasks/surroundings.hpp"

namespace dorami::tasks {

/// Runs tasks in warm processes: it finds or starts one for each slot, and retires those that are idle.
class HandlerRunner : public Runner {
 public:
  static constexpr Duration longest_idle = 5min;

  /// How many processes a worker may have, busy or idle.
  static std::size_t most_processes(std::uint32_t slots) { return slots + most_idle(slots); }

  HandlerRunner(net::Loop& loop, Keepers& keepers, Surroundings surroundings, std::uint32_t slots, Emit emit)
      : common_{loop, keepers, std::move(emit)}, surroundings_(std::move(surroundings)), slots_(slots) {}

  [[nodiscard]] bool takes(const StepSpec& step) const override { return step.handler; }
  /// What is collected must be the job's own.
  [[nodiscard]] bool shares_folder(const StepSpec& step) const override { return step.collect.empty(); }
  void start(exec::Start&& start, const std::string& folder) override;
  void stop(Fence fence, int signal) override;
  void recall(Fence fence) override;
  void answer(const exec::Answer& answer) override;
  void leave_folder(exec::FolderId folder) override;
  void flush() override;

 private:
  /// The folder, the command, the environment and the `cwd`.
  using Identity = std::tuple<exec::FolderId, std::vector<std::string>, StringMap, std::string>;
  /// The processes that can stand in for each other.
  struct Family {
    std::size_t size = 0;
    /// No new one starts before this.
    TimePoint next_start;
    /// The last such wait. It doubles while they die young or fail to start.
    Duration pause{};
    /// Why the last one never became ready, and for which job.
    std::optional<exec::Exit> failure;
    JobId failed_job{};
  };
  using Families = std::map<Identity, Family>;
  struct Process {
    Families::iterator family;
    bool keeps_folder = false;
    JobId job{};
    std::optional<exec::SlotId> slot;
    std::optional<Handler> handler;
  };
  using Processes = std::list<Process>;

  static std::size_t most_idle(std::uint32_t slots) { return std::max<std::size_t>(4, std::size_t{2} * slots); }

  /// Null, with the attempt ended, if none can be had.
  Process* process_for(const exec::Start& start, const std::string& folder);
  Families::iterator family_of(Identity identity);
  [[nodiscard]] bool has_launched(Families::iterator family) const;
  Process& plan(Families::iterator family, const exec::Start& start, const std::string& folder);
  void leave_slot(Process& process);
  void rest(Process& process);
  void bury(Processes::iterator process, const Handler::Fate& fate);

  Handler::Common common_;
  Surroundings surroundings_;
  std::uint32_t slots_;
  Families families_;
  Processes processes_;
  std::unordered_map<exec::SlotId, Process*> busy_;
  /// The longest idle first.
  std::vector<Process*> idle_;
};

}  // namespace dorami::tasks
