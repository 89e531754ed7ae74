#pragma once
#include <cstdint>
#include <string>
#include <string_view>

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

}  // namespace dorami::in_task
