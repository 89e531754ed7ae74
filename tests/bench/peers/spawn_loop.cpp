// Usage: spawn_loop COUNT. Runs /bin/true that often, four at a time, and does nothing else. It gets an input, as
// from the others: with one argument it loads its locale, which is a quarter of its time.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

void run_all(std::atomic<long>& left) {
  std::string program = "/bin/true";
  std::string input = "0123456789abcdef";
  const std::array<char*, 3> arguments{program.data(), input.data(), nullptr};
  while (left-- > 0) {
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ) != 0) std::_Exit(1);
    if (waitpid(child, &status, 0) != child || status != 0) std::_Exit(1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::atomic<long> left = std::atol(argv[1]);
  std::array<std::jthread, 4> slots;
  for (std::jthread& slot : slots) slot = std::jthread(run_all, std::ref(left));
}
