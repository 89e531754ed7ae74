#pragma once
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "coordinator/core/core.hpp"
#include "coordinator/server/background.hpp"
#include "coordinator/server/links.hpp"
#include "coordinator/server/metrics.hpp"
#include "coordinator/store/payloads.hpp"
#include "coordinator/store/store.hpp"

namespace dorami::server {

/// Runs the core: gives it the time and the workers' frames, and performs its effects and commits. Whatever gathers
/// during one commit goes in the next, so a lone task waits for nothing and under load thousands share one fsync.
///
/// With a shared store there is a core only while this process leads. The lease is checked before anything is sent or
/// acknowledged, and by the store inside each commit.
class Engine {
 public:
  struct Events {
    /// There is a new core, made from the store.
    std::function<void()> started;
    /// The core is gone, and with a shared store another coordinator may have taken over.
    std::function<void(const Error&)> stopped;
    /// Another coordinator leads, and these are the stored credentials.
    std::function<void(const std::optional<std::string>&)> standing_by;
    /// With the jobs that the commit changed.
    std::function<void(const std::vector<JobId>&)> committed;
    /// With what subscribers may now be told.
    std::function<void(std::vector<Event>)> announced;
    /// After each scheduling pass.
    std::function<void(const core::Core&, const core::Tally&)> passed;
  };

  Engine(net::Loop& loop, Store& store, Duration worker_timeout, Events events);
  /// Call it once, when all is ready for the events.
  void start();

  /// To tell the core something. Throws an Error while the store can't be written.
  core::Core& core();
  /// Null while the store can't be written.
  [[nodiscard]] const core::Core* view();
  /// Throws an Error, which anyone may see, if the store is shared and this coordinator does not lead.
  void require_lead() const;
  /// Runs `work`, which may read the store, if there is a core. False if there is none afterwards.
  bool attempt(const std::function<void()>& work);
  /// Throws an Error unless there is room for new work.
  void require_room() const;

  /// Adds records of the server's own to the next commit. Until it is done, `is_pending(subject)` is true: reading the
  /// store would give an answer that is about to be wrong.
  void write(Batch batch, const std::string& subject);
  [[nodiscard]] bool is_pending(const std::string& subject) const;
  /// Calls back once all that has happened so far is durable, or may never be.
  void after_commit(Outcome outcome);

  void accept_link(net::Exchange& exchange);
  Links& links() { return links_; }
  std::string render_metrics();

 private:
  /// The server's share of one commit.
  struct Round {
    Batch batch;
    std::set<std::string> subjects;
    std::vector<Outcome> outcomes;
    std::vector<Event> events;
  };

  [[nodiscard]] bool leads() const;
  void start_core();
  void watch_lease();
  void request_pump();
  void pump();
  void perform(core::Effects& effects);
  [[nodiscard]] bool wants_commit() const;
  void start_commit();
  void end_commit(const std::vector<JobId>& jobs);
  void fail(const Error& error);
  void probe_store();
  void ask_for_lead();
  void ask_for_room();
  void take_answer(bool has_lead, const std::optional<Error>& error);

  net::Loop& loop_;
  Store& store_;
  Events events_;
  core::Settings settings_;
  Metrics metrics_;
  Payloads payloads_;
  Links links_;
  std::unique_ptr<core::Core> core_;
  /// Why there is no core.
  std::optional<Error> failure_;
  TimePoint failed_at_;
  bool room_is_back_ = false;
  /// The store answers, and another coordinator leads.
  bool is_standby_ = false;
  bool is_probing_ = false;
  /// Rises when a core is dropped, so that its last commit is not taken for the next core's.
  std::uint64_t generation_ = 0;

  Round next_;
  std::optional<Round> current_;
  bool pump_requested_ = false;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  net::Timer wake_;
  net::Timer probe_;
  net::Timer lease_;
  Background storage_;
};

}  // namespace dorami::server
