#pragma once
#include <map>
#include <string>

#include "tests/sim/harness/auditor.hpp"
#include "worker/executor/events.hpp"

namespace dorami::sim {

/// The fake processes and the fake disk under one worker process.
class Machine {
 public:
  using Tell = std::function<void(exec::Event)>;

  /// `tell` hands an event to the executor at once.
  Machine(World& world, Process& host, Auditor& auditor, const WorkerPlan& plan, WorkerRecord& record, Tell tell)
      : world_(world), host_(host), auditor_(auditor), plan_(plan), record_(record), tell_(std::move(tell)) {}

  // machine_tasks.cpp
  void perform(const exec::Start& start);
  void perform(const exec::Terminate& order);
  void perform(const exec::Kill& order);
  void perform(const exec::Answer& answer);
  /// No slot here takes tasks ahead.
  void perform(const exec::Recall& /*order*/) {}
  void perform(const exec::Probe& probe);
  /// The worker has died, and its tasks with it.
  void halt();

  // machine_disk.cpp
  void perform(const exec::WriteSpool& write);
  void perform(const exec::ReadSpool& read);
  void perform(const exec::RemoveSpool& order);
  void perform(const exec::OpenFolder& order);
  void perform(const exec::WriteFolder& write);
  void perform(const exec::RemoveFolder& order);

  [[nodiscard]] bool is_clean() const {
    return tasks_.empty() && calls_.empty() && spools_.empty() && folders_.empty();
  }

 private:
  struct Running {
    Fence fence{};
    std::uint32_t attempt = 1;
    exec::FolderId folder{};
    Program program;
    /// Those that are done, by this attempt or before its checkpoint.
    std::uint32_t rounds = 0;
    TaskId id;
    /// What it has read of a needed step.
    std::string input;
  };
  struct Call {
    Fence fence{};
    std::function<void(Running&, const exec::Answer&)> then;
  };
  struct Spool {
    std::string bytes;
    bool failed = false;
  };
  struct Folder {
    std::uint64_t missing = 0;
    bool failed = false;
  };

  /// Does nothing if the task has ended by then.
  void later(Fence fence, Duration delay, std::function<void(Running&)> action);
  exec::CallId expect_answer(Call call);
  void read_input(Running& task, wire::OutputCursor from);
  void load(Running& task);
  void spawn(const Running& task);
  void work(Running& task);
  void end_round(Running& task);
  void print(const Running& task, Stream stream, std::uint32_t padding);
  void save(Running& task);
  void exit(Fence fence, const exec::Exit& how);
  /// The disk answers in order.
  void answer(exec::Event event);

  World& world_;
  Process& host_;
  Auditor& auditor_;
  const WorkerPlan& plan_;
  WorkerRecord& record_;
  Tell tell_;

  std::map<Fence, Running> tasks_;
  std::uint64_t last_call_ = 0;
  std::map<exec::CallId, Call> calls_;
  std::map<exec::SpoolId, Spool> spools_;
  std::map<exec::FolderId, Folder> folders_;
};

}  // namespace dorami::sim
