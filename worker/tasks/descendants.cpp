#include "worker/tasks/descendants.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "common/error.hpp"
#include "common/files.hpp"

namespace dorami::tasks {
namespace {

/// A process that has just ended has none.
void append_children(pid_t parent, std::vector<pid_t>& found) {
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", parent), gone), end; thread != end;
       thread.increment(gone)) {
    std::ifstream list(thread->path() / "children");
    for (pid_t child = 0; list >> child;) found.push_back(child);
  }
}

}  // namespace

void adopt_orphans() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw system_error("can't become a child subreaper");
  // The /proc of another PID namespace would list other numbers, and has no thread of this number under "self".
  if (access(fmt::format("/proc/self/task/{}/children", getpid()).c_str(), R_OK) != 0) {
    throw system_error("a worker needs /proc of its own PID namespace, from a kernel with CONFIG_PROC_CHILDREN");
  }
  // If it is inherited as ignored, the kernel throws exit statuses away.
  std::signal(SIGCHLD, SIG_DFL);
}

std::vector<pid_t> descendants() {
  std::vector<pid_t> found;
  append_children(getpid(), found);
  for (std::size_t next = 0; next < found.size(); ++next) append_children(found[next], found);
  return found;
}

void kill_descendants(const std::function<bool(pid_t)>& spare) {
  // One generation at a time: only a child's pid is safe from reuse, and its own children come to us as it dies.
  for (;;) {
    std::vector<pid_t> children;
    append_children(getpid(), children);
    std::erase_if(children, [&](pid_t child) { return (spare && spare(child)) || kill(child, SIGKILL) != 0; });
    if (children.empty()) return;
    for (const pid_t child : children) waitpid(child, nullptr, __WALL);
  }
}

bool reap_children(const std::function<void(pid_t, int)>& reaped) {
  for (;;) {
    int status = 0;
    const pid_t child = waitpid(-1, &status, WNOHANG | __WALL);
    if (child <= 0) return child == 0;
    reaped(child, status);
  }
}

}  // namespace dorami::tasks
