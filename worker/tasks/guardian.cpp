#include "worker/tasks/guardian.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>

#include "common/log.hpp"
#include "worker/tasks/channel.hpp"
#include "worker/tasks/descendants.hpp"
#include "worker/tasks/keeper.hpp"

namespace dorami::tasks {
namespace {

/// Forks a process that keeps only `socket` and the standard streams, runs `life` and exits. Returns -1 on failure.
pid_t fork_with(const char* name, const Fd& socket, const std::function<void(Fd)>& life) {
  const pid_t pid = fork();
  if (pid != 0) return pid;
  try {
    prctl(PR_SET_NAME, name);
    constexpr int kept = 3;
    dup2(socket.get(), kept);
    fcntl(kept, F_SETFD, FD_CLOEXEC);
    closefrom(kept + 1);
    life(Fd(kept));
  } catch (const std::exception& error) {
    log::error("{}: {}", name, error.what());
    _exit(1);
  }
  _exit(0);
}

void detach() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  setsid();
  const Fd nothing = open_file("/dev/null", O_RDONLY);
  dup2(nothing.get(), STDIN_FILENO);
}

void run_guardian(const Fd& worker, const std::optional<User>& user) {
  detach();
  adopt_orphans();
  // Tasks get the limit back: a program that uses select() breaks on a higher one.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  raise_file_limit();
  const ChildSignal child_signal;
  std::map<pid_t, Fd> keepers;
  for (;;) {
    std::array<pollfd, 2> ready{{{child_signal.fd(), POLLIN, 0}, {worker.get(), POLLIN, 0}}};
    poll(ready.data(), ready.size(), -1);
    if (ready[0].revents != 0) {
      child_signal.clear();
      std::vector<decltype(keepers)::node_type> close_afterwards;
      reap_children([&](pid_t pid, int /*status*/) { close_afterwards.push_back(keepers.extract(pid)); });
      kill_descendants([&](pid_t child) { return keepers.contains(child); });
    }
    if (ready[1].revents == 0) continue;
    Fd socket = receive_descriptor(worker.get());
    if (!socket) return kill_descendants();
    const pid_t keeper = fork_with("dorami-keeper", socket, [&](Fd own) {
      setrlimit(RLIMIT_NOFILE, &files);
      if (user) user->become();
      run_keeper(std::move(own));
    });
    if (keeper > 0) keepers.emplace(keeper, std::move(socket));
  }
}

}  // namespace

Guardian::Guardian(const std::optional<User>& user) {
  adopt_orphans();
  auto [ours, theirs] = socket_pair();
  pid_ = fork_with("dorami-guardian", theirs, [&](const Fd& worker) { run_guardian(worker, user); });
  if (pid_ < 0) throw system_error("can't start the guardian");
  socket_ = std::move(ours);
}

Guardian::~Guardian() {
  socket_ = {};
  if (!status_) {
    kill(pid_, SIGCONT);
    TEMP_FAILURE_RETRY(waitpid(pid_, &status_.emplace(), 0));
  }
  if (status_ != 0) kill_descendants();
}

Fd Guardian::new_keeper() {
  auto [ours, theirs] = socket_pair();
  if (!send_descriptor(socket_.get(), theirs.get())) throw system_error("can't reach the guardian");
  return std::move(ours);
}

bool Guardian::reap() {
  reap_children([this](pid_t pid, int status) {
    if (pid == pid_ && !status_) status_ = status;
  });
  return !status_;
}

std::uint64_t raise_file_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{files.rlim_max, files.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
}

}  // namespace dorami::tasks
