#pragma once
#include <deque>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/net/loop.hpp"
#include "worker/tasks/channel.hpp"
#include "worker/tasks/emit.hpp"
#include "worker/tasks/guardian.hpp"
#include "worker/tasks/messages.hpp"

namespace dorami::tasks {

/// What every task is told about its worker.
struct Surroundings {
  std::string worker;
  std::string region;
  Path socket;
  /// A folder that goes first on the PATH.
  Path programs;
};

/// Runs attempts as commands, each under a keeper. It makes keepers as it needs them, and uses them again.
class CommandRunner {
 public:
  CommandRunner(net::Loop& loop, Guardian& guardian, Surroundings surroundings, Emit emit);

  /// Emits the attempt's Wrote events and its Ended, which may come inside this call.
  void start(const exec::Start& start, const std::string& folder);
  /// SIGTERM or SIGKILL, to all of its processes.
  void stop(Fence fence, int signal);
  /// Whether the attempt runs, and this is its secret.
  [[nodiscard]] bool vouches_for(Fence fence, std::string_view secret) const;
  /// Emits `event` once all the output that the attempt has written so far is emitted.
  void emit_after_output(Fence fence, exec::Event event);

 private:
  struct Keeper {
    Fd socket;
    std::optional<net::ReadWatch> watch;
    Inbox inbox;
    std::optional<Fence> fence;
    std::string secret;
    /// One for each Flush that is not answered.
    std::deque<exec::Event> after_flush;
  };
  using Keepers = std::list<Keeper>;

  [[nodiscard]] Run order_for(const exec::Start& start, const std::string& folder) const;
  Keepers::iterator idle_keeper();
  void read(Keepers::iterator keeper);
  void end(Keeper& keeper, Done done);

  net::Loop& loop_;
  Guardian& guardian_;
  Surroundings surroundings_;
  std::string search_path_;
  Emit emit_;
  Keepers keepers_;
  std::vector<Keepers::iterator> idle_;
  std::unordered_map<Fence, Keeper*> busy_;
};

}  // namespace dorami::tasks
