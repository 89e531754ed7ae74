#include "common/net/loop.hpp"

#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <csignal>

#include "common/error.hpp"
#include "common/net/loop_impl.hpp"

namespace dorami::net {

using boost::system::error_code;

TimePoint now() { return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now()); }
WallTime wall_now() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

class SignalWatch {
 public:
  SignalWatch(const Executor& executor, std::initializer_list<int> signals, std::function<void(int)> handle)
      : signals_(executor), handle_(std::move(handle)) {
    for (const int signal : signals) {
      signals_.add(signal);
      // Asio leaves this flag out, so a signal would fail whatever system call some thread is in.
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      action.sa_flags |= SA_RESTART;
      sigaction(signal, &action, nullptr);
    }
    wait();
  }

 private:
  void wait() {
    signals_.async_wait([this](const error_code& failure, int signal) {
      if (failure) return;
      wait();
      handle_(signal);
    });
  }

  asio::basic_signal_set<Executor> signals_;
  std::function<void(int)> handle_;
};

Loop::Loop() : impl_(std::make_unique<Impl>()) {}
Loop::~Loop() = default;

void Loop::run() {
  impl_->io.run();
  impl_->io.restart();
}

void Loop::stop() { impl_->io.stop(); }

void Loop::post(std::function<void()> work) { asio::post(impl_->io.get_executor(), std::move(work)); }

void Loop::on_signals(std::initializer_list<int> signals, std::function<void(int)> handle) {
  impl_->signals.push_back(std::make_shared<SignalWatch>(impl_->io.get_executor(), signals, std::move(handle)));
}

/// Moving the time later costs no system call: the alarm stays, and is set again when it rings early.
struct Timer::Impl : std::enable_shared_from_this<Impl> {
  using Clock = std::chrono::steady_clock;

  Impl(Loop& loop, std::function<void()> callback) : alarm(loop.impl().io.get_executor()), fire(std::move(callback)) {}

  void arm() {
    // Asio counts in nanoseconds, which a far time would overflow.
    rings_at = std::min(due, now() + Duration{24h});
    alarm.expires_at(std::max(rings_at, TimePoint{}));
    alarm.async_wait([weak = weak_from_this(), mine = ++setting](const error_code& /*cancelled*/) {
      if (const auto self = weak.lock(); self && self->setting == mine) self->ring();
    });
  }

  void ring() {
    rings_at = never;
    if (due == never) return;
    if (due > now()) return arm();
    due = never;
    fire();
  }

  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> alarm;
  std::function<void()> fire;
  TimePoint due = never;
  TimePoint rings_at = never;
  std::uint64_t setting = 0;
};

Timer::Timer(Loop& loop, std::function<void()> fire) : impl_(std::make_shared<Impl>(loop, std::move(fire))) {}
Timer::~Timer() = default;

void Timer::set(TimePoint when) {
  impl_->due = when;
  if (when < impl_->rings_at) impl_->arm();
}

struct DescriptorWatch : std::enable_shared_from_this<DescriptorWatch> {
  using Readiness = asio::posix::descriptor_base::wait_type;

  DescriptorWatch(Loop& loop, int fd, std::function<void()> callback)
      : descriptor(loop.impl().io.get_executor()), ready(std::move(callback)) {
    error_code failure;
    if (descriptor.assign(fd, failure)) throw Error(Fault::internal, "can't watch a descriptor: " + failure.message());
  }

  /// Asio's epoll is edge-triggered, but each wait registers the descriptor anew, which reports its level.
  void wait(Readiness readiness) {
    descriptor.async_wait(readiness, [weak = weak_from_this(), readiness](const error_code&) {
      const auto self = weak.lock();
      if (!self) return;
      self->ready();
      if (self->descriptor.is_open()) self->wait(readiness);
    });
  }

  asio::posix::basic_stream_descriptor<Executor> descriptor;
  std::function<void()> ready;
};

ReadWatch::ReadWatch(Loop& loop, int fd, std::function<void()> readable)
    : impl_(std::make_shared<DescriptorWatch>(loop, fd, std::move(readable))) {
  impl_->wait(DescriptorWatch::Readiness::wait_read);
}

ReadWatch::~ReadWatch() { impl_->descriptor.release(); }

WriteWatch::WriteWatch(Loop& loop, int fd, std::function<void()> writable)
    : impl_(std::make_shared<DescriptorWatch>(loop, fd, std::move(writable))) {
  impl_->wait(DescriptorWatch::Readiness::wait_write);
}

WriteWatch::~WriteWatch() { impl_->descriptor.release(); }

}  // namespace dorami::net
