#pragma once
#include <optional>

#include "common/files.hpp"
#include "worker/executor/events.hpp"

namespace dorami::tasks {

/// Performs the executor's spool actions, and returns the events that answer them. It keeps no file open, so the
/// number of spools is not bound by the limit on those.
class Spool {
 public:
  explicit Spool(Path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::optional<exec::SpoolFailed> write(const exec::WriteSpool& action) const;
  [[nodiscard]] exec::Event read(const exec::ReadSpool& action) const;
  void remove(const exec::RemoveSpool& action) const;

 private:
  [[nodiscard]] Path path_of(exec::SpoolId spool) const;

  Path folder_;
};

}  // namespace dorami::tasks
