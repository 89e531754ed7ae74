#pragma once
#include <functional>
#include <initializer_list>
#include <memory>

#include "common/units.hpp"

/// Asio and Beast are slow to compile, so they stay behind the plain interfaces of this folder. Unless it says
/// otherwise, everything belongs to the thread that runs its Loop, no callback runs inside the call that set it up, and
/// none runs after its owner is destroyed. A callback may destroy its owner.
namespace dorami::net {

TimePoint now();
WallTime wall_now();

class Loop {
 public:
  Loop();
  ~Loop();
  /// Until `stop`. An exception from a callback passes through.
  void run();
  /// From any thread.
  void stop();
  /// From any thread. Runs `work` after the events that are ready now.
  void post(std::function<void()> work);
  /// Calls `handle(signal)` each time that one of these arrives.
  void on_signals(std::initializer_list<int> signals, std::function<void(int)> handle);

  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

class Timer {
 public:
  Timer(Loop& loop, std::function<void()> fire);
  ~Timer();
  /// Fires once, at `when` or soon after. It replaces the earlier setting; `never` clears it. Cheap to call often.
  void set(TimePoint when);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

struct DescriptorWatch;

/// Calls back whenever a descriptor is readable or hung up (level-triggered). It does not own the descriptor, and must
/// be destroyed before that is closed. It makes the descriptor non-blocking.
class ReadWatch {
 public:
  ReadWatch(Loop& loop, int fd, std::function<void()> readable);
  ~ReadWatch();

 private:
  std::shared_ptr<DescriptorWatch> impl_;
};

/// The same for a descriptor that is writable, or has failed. A descriptor may have one watch at a time.
class WriteWatch {
 public:
  WriteWatch(Loop& loop, int fd, std::function<void()> writable);
  ~WriteWatch();

 private:
  std::shared_ptr<DescriptorWatch> impl_;
};

}  // namespace dorami::net
