#include "client/cli/interrupt.hpp"

#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "client/cli/command.hpp"
#include "client/cli/console.hpp"

namespace dorami::cli {
namespace {

sigset_t only_sigint() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  return signals;
}

void mask_sigint(int how) {
  const sigset_t signals = only_sigint();
  pthread_sigmask(how, &signals, nullptr);
}

}  // namespace

OnInterrupt::OnInterrupt(std::function<void()> last_words) {
  mask_sigint(SIG_BLOCK);
  thread_ = std::thread([this, last_words = std::move(last_words)] {
    const sigset_t signals = only_sigint();
    int signal = 0;
    sigwait(&signals, &signal);
    if (decided_.exchange(true)) return;
    std::signal(SIGINT, [](int) { _exit(exit_code::interrupted); });
    mask_sigint(SIG_UNBLOCK);
    Console console;
    if (console.has_status_line()) console.err("\n");
    try {
      last_words();
    } catch (const std::exception& error) {
      console.note(error.what());
    }
    _exit(exit_code::interrupted);
  });
}

OnInterrupt::~OnInterrupt() {
  if (!decided_.exchange(true)) pthread_kill(thread_.native_handle(), SIGINT);
  thread_.join();
  mask_sigint(SIG_UNBLOCK);
}

}  // namespace dorami::cli
