#pragma once
#include "common/files.hpp"

namespace dorami::tasks {

/// The life of a keeper: a small process that runs one attempt at a time for the worker at the other end of `socket`,
/// until that closes. All signals must be blocked.
///
/// A keeper is a child subreaper, so whatever is below it belongs to its attempt, however it forked or left its
/// session, and one `waitpid` tells that nothing is left. It also spares the worker's loop the wait for each `exec`.
void run_keeper(Fd socket);

/// Readable while a SIGCHLD, which must be blocked, is pending.
class ChildSignal {
 public:
  ChildSignal();
  [[nodiscard]] int fd() const { return fd_.get(); }
  void clear() const;

 private:
  Fd fd_;
};

}  // namespace dorami::tasks
