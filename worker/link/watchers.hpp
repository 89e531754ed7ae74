#pragma once
#include <memory>
#include <string>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/net/loop.hpp"
#include "worker/link/middleware.hpp"

/// The worker's own middleware.
namespace dorami {

/// The worker's own faults as errors, and every start and end at the debug level.
std::shared_ptr<WorkerMiddleware> task_logging();
/// Keeps `file` in Prometheus's text format, at most a few seconds behind.
std::shared_ptr<WorkerMiddleware> task_metrics(net::Loop& loop, Path file);
/// Appends a line of JSON to `file` for each change. Throws an Error if it can't be opened.
std::shared_ptr<WorkerMiddleware> task_trace(Path file, std::string worker);

}  // namespace dorami
