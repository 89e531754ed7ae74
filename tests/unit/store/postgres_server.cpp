#include "tests/unit/store/postgres_server.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "common/error.hpp"
#include "common/files.hpp"

namespace dorami::test {
namespace {

struct PostgresScript {
  PostgresScript() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw system_error("no socket pair");
    line = Fd(ends[0]);
    const Fd theirs(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO}) posix_spawn_file_actions_adddup2(&actions, theirs.get(), fd);
    std::string python = "/usr/bin/python3";
    std::string script = POSTGRES_SCRIPT;
    const std::array<char*, 3> words{python.data(), script.data(), nullptr};
    errno = posix_spawn(&process, words[0], &actions, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (errno != 0) throw system_error("can't run " + script);
  }
  ~PostgresScript() {
    line = Fd();
    waitpid(process, nullptr, 0);
  }

  Fd line;
  pid_t process = 0;
};

}  // namespace

std::string new_database() {
  static const PostgresScript script;
  write_all(script.line.get(), "\n", POSTGRES_SCRIPT);
  std::string url;
  for (std::string byte; (byte = read_up_to(script.line.get(), 1, POSTGRES_SCRIPT)) != "\n"; url += byte) {
    if (byte.empty()) throw Error(Fault::internal, "PostgreSQL did not start");
  }
  return url;
}

}  // namespace dorami::test
