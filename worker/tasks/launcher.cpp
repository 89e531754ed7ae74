#include "worker/tasks/launcher.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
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

Launcher::Launcher(Group group) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("DORAMI_")) inherited_.push_back({std::string(text.substr(0, text.find('='))), *entry});
  }
  sigset_t signals;
  posix_spawnattr_init(&attributes_);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes_, &signals);
  // sigfillset leaves out glibc's own two signals, which posix_spawn would then hand on as ignored.
  std::memset(&signals, 0xff, sizeof signals);
  posix_spawnattr_setsigdefault(&attributes_, &signals);
  posix_spawnattr_setflags(
      &attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (group == Group::own ? POSIX_SPAWN_SETPGROUP : 0));
}

Launcher::~Launcher() { posix_spawnattr_destroy(&attributes_); }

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

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  int error = 0;
  for (int target = 0; const int source : descriptors) {
    if (error == 0) error = posix_spawn_file_actions_adddup2(&files, source, target++);
  }
  pid_t pid = 0;
  if (error == 0)
    error = posix_spawn(&pid, program->c_str(), &files, &attributes_, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return spawn_failure(*program, error);
  return pid;
}

Done describe_status(int status) {
  if (WIFEXITED(status)) return {Ending::exited, WEXITSTATUS(status)};
  const int signal = WTERMSIG(status);
  const char* name = sigabbrev_np(signal);
  return {Ending::signalled, 128 + signal,
          fmt::format("killed by signal {}{}", signal, name == nullptr ? "" : fmt::format(" (SIG{})", name))};
}

}  // namespace dorami::tasks
