#include "client/cli/local_worker.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string_view>

#include "common/error.hpp"
#include "common/files.hpp"

namespace dorami::cli {

LocalWorker::LocalWorker(std::vector<std::string> flags, std::string_view withheld) {
  flags.insert(flags.begin(), {std::filesystem::read_symlink("/proc/self/exe").string(), "worker"});
  std::vector<char*> words;
  words.reserve(flags.size() + 1);
  for (std::string& word : flags) words.push_back(word.data());
  words.push_back(nullptr);
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view entry = *variable;
    if (!entry.starts_with("DORAMI_") && entry.substr(0, entry.find('=')) != withheld) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  // posix_spawn can't set a parent-death signal. Other threads exist, so the child makes only system calls.
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw system_error("can't start the local worker");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Out of reach of the terminal's Ctrl-C, which would otherwise arrive twice.
  setsid();
  close_range(STDERR_FILENO + 1, ~0U, 0);
  if (getppid() == parent) execve(words[0], words.data(), variables.data());
  _exit(127);
}

LocalWorker::~LocalWorker() {
  if (!running()) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void LocalWorker::signal(int signal) const {
  if (running()) kill(pid_, signal);
}

std::optional<int> LocalWorker::reap() {
  int status = 0;
  if (!running() || waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  pid_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace dorami::cli
