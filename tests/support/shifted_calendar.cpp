// For LD_PRELOAD: adds CALENDAR_SHIFT seconds to the process's calendar, and leaves its other clocks alone.
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto failure = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const char* shift = clock == CLOCK_REALTIME ? std::getenv("CALENDAR_SHIFT") : nullptr;
  if (failure == 0 && shift != nullptr) time->tv_sec += std::strtol(shift, nullptr, 10);
  return failure;
}
