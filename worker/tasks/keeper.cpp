#include "worker/tasks/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/net/loop.hpp"
#include "worker/tasks/channel.hpp"
#include "worker/tasks/descendants.hpp"
#include "worker/tasks/gathering.hpp"
#include "worker/tasks/launcher.hpp"
#include "worker/tasks/pipes.hpp"

namespace dorami::tasks {
namespace {

/// How long processes that a command left behind may go on writing to its pipes. It is for the likes of
/// `exec > >(tee log)`, whose last bytes come just after the command has exited.
constexpr Duration linger = 250ms;

struct Pipe {
  explicit Pipe(Stream carries) : stream(carries) {
    PipeEnds ends;
    read_end = std::move(ends.read);
    write_end = std::move(ends.write);
    fcntl(read_end.get(), F_SETFL, O_NONBLOCK);
  }

  Stream stream;
  Fd read_end;
  /// Kept open while the command runs, which saves the wake-up that its closing would cause just before the SIGCHLD.
  Fd write_end;
};

/// The socket to the worker.
struct Line {
  Fd socket;
  Inbox inbox;
  std::string outgoing;

  void queue(const FromKeeper& message) { append_message(outgoing, message); }
  /// A worker that has gone is noticed at the next read.
  void send() {
    send_all(socket.get(), outgoing);
    outgoing.clear();
  }
  /// False once the worker has gone. Blocking in the read itself would also wake us each time that the worker reads.
  bool receive() {
    pollfd readable{socket.get(), POLLIN, 0};
    poll(&readable, 1, -1);
    return inbox.fill(socket.get());
  }
};

/// One attempt's processes.
class Watch {
 public:
  Watch(Line& line, const ChildSignal& child_signal) : line_(line), child_signal_(child_signal) {}

  Done run(Launcher& launcher, Run& order) {
    const auto launched = launch(launcher, order);
    if (const Done* failure = std::get_if<Done>(&launched)) return *failure;
    leader_ = std::get<pid_t>(launched);
    for (obey(); !over(); obey()) wait();
    if (children_left_) {
      if (!status_) kill(-leader_, SIGKILL);
      kill_descendants();
    }
    for (Pipe& pipe : pipes_) relay(pipe);
    return describe_status(status_.value_or(W_EXITCODE(0, SIGKILL)));
  }

 private:
  std::variant<pid_t, Done> launch(Launcher& launcher, Run& order) {
    if (!order.attached) {
      return launcher.launch(order, std::array{STDIN_FILENO, pipes_[0].write_end.get(), pipes_[1].write_end.get()});
    }
    const std::vector<Fd> streams = line_.inbox.take_descriptors();
    if (streams.size() != 3) return Done{Ending::worker_fault, cannot_run, "the worker has too many open files"};
    return launcher.launch(order, std::array{streams[0].get(), streams[1].get(), streams[2].get()});
  }

  [[nodiscard]] bool over() const {
    if (must_kill_ || !children_left_) return true;
    // After a SIGTERM the others keep their grace period, even if a shell above them has died at once.
    if (!status_ || terminated_) return false;
    return (!pipes_[0].read_end && !pipes_[1].read_end) || net::now() >= linger_until_;
  }

  void obey() {
    while (const auto order = line_.inbox.next<ToKeeper>()) {
      if (const auto* stop = std::get_if<Stop>(&*order)) {
        if (stop->signal == SIGKILL) {
          must_kill_ = true;
        } else {
          terminate();
        }
      } else {
        relay(pipes_[0]);
        line_.queue(Flushed{});
      }
    }
  }

  void terminate() {
    terminated_ = true;
    // Once the leader is reaped, its number may be another group's.
    std::vector<pid_t> targets = descendants();
    if (!status_) {
      std::erase_if(targets, [&](pid_t pid) { return getpgid(pid) == leader_; });
      targets.push_back(-leader_);
    }
    for (const pid_t target : targets) {
      kill(target, SIGTERM);
      kill(target, SIGCONT);
    }
  }

  void wait() {
    line_.send();
    std::array<pollfd, 4> ready{{{pipes_[0].read_end.get(), POLLIN, 0},
                                 {pipes_[1].read_end.get(), POLLIN, 0},
                                 {child_signal_.fd(), POLLIN, 0},
                                 {line_.socket.get(), POLLIN, 0}}};
    int timeout_ms = -1;
    if (status_ && !terminated_) {
      const Duration left = std::max(linger_until_ - net::now(), Duration{});
      timeout_ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
    }
    poll(ready.data(), ready.size(), timeout_ms);
    for (std::size_t i = 0; i < pipes_.size(); ++i) {
      if (ready[i].revents == POLLHUP) {
        pipes_[i].read_end = {};
      } else if (ready[i].revents != 0) {
        relay(pipes_[i]);
      }
    }
    if (ready[2].revents != 0) reap();
    if (ready[3].revents != 0 && !line_.inbox.fill(line_.socket.get())) must_kill_ = true;
  }

  void reap() {
    child_signal_.clear();
    children_left_ = reap_children([this](pid_t pid, int status) {
      if (pid != leader_ || status_) return;
      status_ = status;
      linger_until_ = net::now() + linger;
    });
    if (status_ && children_left_) {
      for (Pipe& pipe : pipes_) pipe.write_end = {};
    }
  }

  /// Takes what the pipe holds now and no more, so that a writer that never pauses can't hold it here.
  void relay(const Pipe& pipe) {
    int held = 0;
    if (!pipe.read_end || ioctl(pipe.read_end.get(), FIONREAD, &held) != 0 || held <= 0) return;
    std::string bytes(static_cast<std::size_t>(held), '\0');
    const ssize_t got = read(pipe.read_end.get(), bytes.data(), bytes.size());
    if (got <= 0) return;
    bytes.resize(static_cast<std::size_t>(got));
    line_.queue(Output{pipe.stream, std::move(bytes)});
  }

  Line& line_;
  const ChildSignal& child_signal_;
  /// New for each attempt: a process outside it, such as an SSH master, may have been handed the old ones.
  std::array<Pipe, 2> pipes_{Pipe(Stream::output), Pipe(Stream::log)};
  pid_t leader_ = 0;
  std::optional<int> status_;
  TimePoint linger_until_ = never;
  bool children_left_ = true;
  bool terminated_ = false;
  bool must_kill_ = false;
};

void gather(Line& line, const Gather& order) {
  line.queue(gather_files(order, [&](std::string bytes) {
    line.queue(Output{Stream::files, std::move(bytes)});
    if (line.outgoing.size() >= limits::piece) line.send();
  }));
  line.send();
}

std::optional<Run> next_run(Line& line) {
  do {
    while (auto order = line.inbox.next<ToKeeper>()) {
      if (auto* run = std::get_if<Run>(&*order)) return std::move(*run);
      if (const auto* files = std::get_if<Gather>(&*order)) gather(line, *files);
    }
  } while (line.receive());
  return std::nullopt;
}

}  // namespace

ChildSignal::ChildSignal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  fd_ = Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw system_error("can't watch for SIGCHLD");
}

void ChildSignal::clear() const {
  signalfd_siginfo info{};
  std::ignore = read(fd_.get(), &info, sizeof info);
}

void run_keeper(Fd socket) {
  adopt_orphans();
  const ChildSignal child_signal;
  Launcher launcher;
  Line line{std::move(socket)};
  line.queue(Awake{});
  line.send();
  for (;;) {
    Watch watch(line, child_signal);
    std::optional<Run> order = next_run(line);
    if (!order) return;
    line.queue(watch.run(launcher, *order));
    line.send();
    // An idle keeper must not pin a mount or a removed folder.
    std::ignore = chdir("/");
  }
}

}  // namespace dorami::tasks
