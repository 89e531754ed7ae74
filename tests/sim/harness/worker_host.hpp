#pragma once
#include <optional>
#include <string>

#include "tests/sim/harness/coordinator_host.hpp"
#include "tests/sim/harness/machine.hpp"
#include "worker/executor/executor.hpp"

namespace dorami::sim {

enum class DataFolder : std::uint8_t { same, fresh };

/// The real executor, in a shell like the worker's, on one machine.
class WorkerHost : public Process, public Endpoint {
 public:
  WorkerHost(World& world, Auditor& auditor, Endpoint& coordinator, WorkerPlan initial);

  [[nodiscard]] const std::string& name() const { return plan.self.name; }
  void start(DataFolder folder = DataFolder::same);
  void kill(Death death = Death::noticed);
  void sigterm();
  /// Loses what is under way. The ends that are `told` learn of it; the others find out by silence.
  void reset_link(std::initializer_list<Way> told = {Way::up, Way::down});

  [[nodiscard]] bool joined() const { return alive() && executor_->joined(); }
  [[nodiscard]] bool draining() const { return alive() && executor_->draining(); }
  /// No process, spool, folder or waiting attempt is left.
  [[nodiscard]] bool is_clean() const;
  /// What its latest link began with.
  [[nodiscard]] const wire::Hello& last_hello() const { return last_hello_; }

  void arrive(const ConnectionPtr& connection, Packet packet) override;

  WorkerPlan plan;
  Route route;
  double frame_splits = 0;
  /// How long its next link holds up its Hello, and all that follows.
  Duration next_hello_delay{};
  /// Called when it exits of its own accord.
  Task on_exit;

 private:
  TimePoint step() override;
  void tell(exec::Event event) { executor_->handle(std::move(event), clock()); }
  void dial();
  void hang_up();
  void receive(const Packet& packet);
  void send(const exec::Effects& effects);

  Auditor& auditor_;
  Endpoint& coordinator_;
  WorkerRecord record_;
  wire::Hello last_hello_;
  std::optional<exec::Executor> executor_;
  std::optional<Machine> machine_;
  ConnectionPtr connection_;
  bool open_ = false;
  std::uint32_t failed_dials_ = 0;
};

}  // namespace dorami::sim
