#include "worker/tasks/launcher.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "common/files.hpp"
#include "common/text.hpp"

namespace dorami::tasks {
namespace {

/// An error travels in a result, so a long name is cut.
std::string shown(std::string_view name) { return printable(name.substr(0, limits::file_path)); }

/// As a shell finds it: the first that can be run, or else the first that exists, so that the error is about that one.
std::optional<std::string> find_program(const std::string& name, std::string_view search_path) {
  if (name.find('/') != std::string::npos) return name;
  std::optional<std::string> unusable;
  for (const std::string_view folder : split(search_path, ':')) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    struct stat file{};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    if (access(path.c_str(), X_OK) == 0) return path;
    if (!unusable) unusable = std::move(path);
  }
  return unusable;
}

Done spawn_failure(const std::string& program, int error) {
  const auto because = [&](std::string_view why) { return fmt::format("can't run {}: {}", shown(program), why); };
  switch (error) {
    case EAGAIN:
    case ENOMEM:
    case EMFILE:
    case ENFILE:
      return {Ending::worker_fault, cannot_run, because(std::strerror(error))};
    case ENOENT:
    case ENOTDIR:
      return {Ending::not_started, no_such_program,
              because(access(program.c_str(), F_OK) == 0
                          ? "its interpreter is not found (check its #! line, also for a CRLF line ending)"
                          : "not found")};
    case ENOEXEC:
      return {Ending::not_started, cannot_run, because("it is not a program for this machine, and has no #! line")};
    default:
      return {Ending::not_started, cannot_run, because(std::strerror(error))};
  }
}

}  // namespace

Launcher::Launcher(Group group) : group_(group) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("DORAMI_")) inherited_.push_back({std::string(text.substr(0, text.find('='))), *entry});
  }
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) altered_signals_.push_back(signal);
  }
}

std::variant<pid_t, Done> Launcher::launch(Run& run, std::span<const int> descriptors) {
  const auto has_nul = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (run.arguments.empty() || std::ranges::any_of(run.arguments, has_nul)) {
    return Done{Ending::not_started, cannot_run, "the command is empty, or has a NUL byte in an argument"};
  }
  const std::string cwd = run.cwd.empty() ? run.folder : (Path(run.folder) / run.cwd).string();
  if (chdir(cwd.c_str()) != 0) {
    const char* why = std::strerror(errno);
    if (run.cwd.empty()) return Done{Ending::worker_fault, cannot_run, fmt::format("can't enter {}: {}", cwd, why)};
    return Done{Ending::not_started, cannot_run, fmt::format("can't enter the cwd {}: {}", shown(run.cwd), why)};
  }
  const std::optional<std::string> program = find_program(run.arguments.front(), run.environment.at("PATH"));
  if (!program) return Done{Ending::not_started, no_such_program, shown(run.arguments.front()) + ": command not found"};

  std::vector<char*> arguments;
  arguments.reserve(run.arguments.size() + 1);
  for (std::string& word : run.arguments) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  run.environment["PWD"] = cwd;
  std::vector<char*> environment;
  environment.reserve(inherited_.size() + run.environment.size() + 1);
  for (Variable& variable : inherited_) {
    if (!run.environment.contains(variable.name)) environment.push_back(variable.entry.data());
  }
  for (auto& [name, value] : run.environment) environment.push_back(value.insert(0, name + '=').data());
  environment.push_back(nullptr);

  const pid_t pid = start({program->c_str(), arguments.data(), environment.data(), descriptors});
  if (pid < 0) return spawn_failure(*program, errno);
  return pid;
}

/// posix_spawn maps a stack and resets every signal for each child, which costs a tiny command 3% of its time.
pid_t Launcher::start(const Child& child) const {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // No handler of ours may run in the child, which shares our memory.
  pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int failure = 0;
  // NOLINTBEGIN(bugprone-unsafe-functions,clang-analyzer-*fork): the child makes only system calls
  const pid_t pid = vfork();
  if (pid == 0) {
    become(child);
    failure = errno;
    _exit(cannot_run);
  }
  // NOLINTEND(bugprone-unsafe-functions,clang-analyzer-*fork)
  const int error = pid < 0 ? errno : failure;
  if (pid > 0 && error != 0) waitpid(pid, nullptr, 0);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return error == 0 ? pid : -1;
}

void Launcher::become(const Child& child) const {
  if (group_ == Group::own && setpgid(0, 0) != 0) return;
  for (int target = 0; const int source : child.descriptors) {
    if ((source == target ? fcntl(source, F_SETFD, 0) : dup2(source, target)) < 0) return;
    ++target;
  }
  // The kernel's form of SIG_DFL. glibc would refuse to set its own two signals.
  constexpr std::array<long, 4> by_default{};
  for (const int signal : altered_signals_) syscall(SYS_rt_sigaction, signal, by_default.data(), nullptr, NSIG / 8);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  execve(child.program, child.arguments, child.environment);
}

Done describe_status(int status) {
  if (WIFEXITED(status)) return {Ending::exited, WEXITSTATUS(status)};
  const int signal = WTERMSIG(status);
  const char* name = sigabbrev_np(signal);
  return {Ending::signalled, 128 + signal,
          fmt::format("killed by signal {}{}", signal, name == nullptr ? "" : fmt::format(" (SIG{})", name))};
}

}  // namespace dorami::tasks
