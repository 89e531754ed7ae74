#pragma once
#include <unordered_map>

#include "worker/tasks/emit.hpp"
#include "worker/tasks/keepers.hpp"

namespace dorami::tasks {

/// Stands between the runners and the executor, and holds an attempt's end back until the files that its step
/// collects have been told. A keeper reads them, since it runs as the tasks' user.
class Collector {
 public:
  Collector(Keepers& keepers, Emit emit) : keepers_(keepers), emit_(std::move(emit)) {}

  void expect(const exec::Start& start, const std::string& folder);
  void forget(Fence fence) { expected_.erase(fence); }
  void pass(exec::Event&& event);

 private:
  void gather(Gather order, exec::Ended ended);

  Keepers& keepers_;
  Emit emit_;
  std::unordered_map<Fence, Gather> expected_;
};

}  // namespace dorami::tasks
