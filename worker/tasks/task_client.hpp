#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"

/// How a process inside a task reaches its worker. Each call throws Error outside a task, or once the attempt is
/// superseded.
namespace dorami::in_task {

/// Whether a worker started this process, or one above it. It never throws.
bool inside_task();
/// Returns once the checkpoint is durable at the coordinator.
void save_checkpoint(std::string_view bytes);
/// The last one saved, by this attempt or an earlier one; empty if there is none.
std::string load_checkpoint();
void report_progress(std::uint64_t done, std::uint64_t total);
/// Adds a task for each plain text, to `step` or, if that is empty, to this task's own. They are committed with this
/// task's next checkpoint or its success.
void spawn(std::string_view step, const std::vector<std::string>& texts);
/// Passes the outputs of a step that this one needs to `take`, in pieces and in index order.
void read_outputs(std::string_view step, const std::function<void(std::string_view)>& take);
/// If this attempt then fails, its task and its key wait this long, and no retry is spent.
void retry_after(Duration wait);

}  // namespace dorami::in_task
