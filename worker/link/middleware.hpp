#pragma once
#include <memory>
#include <span>
#include <vector>

#include "worker/executor/change.hpp"

namespace dorami {

/// Wraps every attempt that a worker runs, of whatever kind. Each `before` is followed by one `after` or `on_error`.
/// It runs on the worker's loop, so it must be quick.
class WorkerMiddleware {
 public:
  virtual ~WorkerMiddleware() = default;

  /// The attempt has started.
  virtual void before(const exec::Change& /*change*/) {}
  /// It has succeeded.
  virtual void after(const exec::Change& /*change*/) {}
  /// It has failed, or was interrupted.
  virtual void on_error(const exec::Change& /*change*/) {}
  /// Attempts have begun to wait, or one has been returned unstarted.
  virtual void on_queue(const exec::Change& /*change*/) {}
  /// No more changes come for now.
  virtual void flush() {}
};

/// Passes the executor's changes through middleware. The first layer is the outermost.
class MiddlewareStack {
 public:
  void add(std::shared_ptr<WorkerMiddleware> layer) { layers_.push_back(std::move(layer)); }
  void announce(std::span<const exec::Change> changes) const;

 private:
  std::vector<std::shared_ptr<WorkerMiddleware>> layers_;
};

}  // namespace dorami
