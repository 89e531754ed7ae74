#pragma once
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <functional>
#include <string>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/net/loop.hpp"
#include "tests/support/catch.hpp"
#include "worker/tasks/scratch.hpp"

namespace dorami {

inline void run_until(net::Loop& loop, const std::function<bool()>& done) {
  const TimePoint deadline = net::now() + 60s;
  net::Timer tick(loop, [&] { loop.stop(); });
  while (!done()) {
    if (net::now() > deadline) FAIL("what the test waits for did not happen");
    tick.set(net::now() + 2ms);
    loop.run();
  }
}

inline bool alive(pid_t pid) { return kill(pid, 0) == 0; }

/// Shell code that leaves a process behind in the ways that hide it best, and prints its pid.
inline const std::string leave_stray =
    "echo $(env -i setsid /bin/sh -c 'trap \"\" TERM; /bin/sleep 600 >&2 & echo $!');";

}  // namespace dorami
