#pragma once
#include "common/units.hpp"

/// Every bound that a user or a peer can meet. docs/limits.md lists them for users.
namespace dorami::limits {

inline constexpr std::uint64_t request_body = 64 * MiB;
/// An answer that a client holds in memory.
inline constexpr std::uint64_t reply_body = 1 * GiB;
inline constexpr std::uint64_t http_head = 32 * KiB;
/// Open HTTP connections; workers' links don't count.
inline constexpr std::uint64_t connections = 10'000;
/// For a TLS or WebSocket handshake, and then for the first request to begin.
inline constexpr Duration handshake_time = 10s;
/// For all of a request's headers, and for each silence in its body.
inline constexpr Duration head_time = 30s;
/// Between requests, and for a peer that takes nothing of its answer.
inline constexpr Duration idle_time = 2min;
inline constexpr std::uint64_t json_depth = 32;
/// Of one JSON input or output.
inline constexpr std::uint64_t value_depth = 256;
/// Keys and values in one request or job file, with its aliases expanded.
inline constexpr std::uint64_t json_values = 8'000'000;
inline constexpr std::uint64_t yaml_file = 32 * MiB;
/// Keys and values that the aliases of one YAML file may add.
inline constexpr std::uint64_t alias_values = 4'000'000;
inline constexpr std::uint64_t frame = 16 * MiB;
/// Senders end a frame once it has this much, so that a ping never waits long behind one.
inline constexpr std::uint64_t frame_target = 64 * KiB;
/// One uploaded part of a job's inputs or files.
inline constexpr std::uint64_t upload_part = 2 * MiB;

inline constexpr std::uint64_t name = 200;
inline constexpr std::uint64_t steps = 100'000;
inline constexpr std::uint64_t tasks_per_step = 1'000'000'000'000;
inline constexpr std::uint64_t input = 1 * MiB;
/// A step's command, environment, labels and resources together.
inline constexpr std::uint64_t step_text = 1 * MiB;
inline constexpr std::uint64_t files = 20'000;
/// In a worker's cache, whose index is in memory.
inline constexpr std::uint64_t cached_files = 2 * files;
inline constexpr std::uint64_t file_path = 512;
inline constexpr std::uint64_t file_bytes = 16 * GiB;
inline constexpr std::int32_t priority = 1'000'000;
inline constexpr std::uint32_t retries = 1'000'000;
inline constexpr std::uint64_t live_jobs = 200'000;

inline constexpr std::uint64_t default_output = 256 * MiB;
/// Output or log that may travel and be stored inside a task's result.
inline constexpr std::uint64_t inline_output = 4 * KiB;
/// One piece of streamed output, log or shipped file.
inline constexpr std::uint64_t piece = 64 * KiB;
inline constexpr std::uint64_t log_head = 1 * MiB;
inline constexpr std::uint64_t log_tail = 64 * KiB;
inline constexpr std::uint64_t checkpoint = 1 * MiB;

/// What one attempt may spawn between two checkpoints.
inline constexpr std::uint64_t spawn_bytes = 64 * MiB;
/// Tasks that may be spawned into a step with no `max_tasks`. Past it, the task that spawns fails.
inline constexpr std::uint64_t spawned_tasks = 100'000'000;
/// A longer value of a `key` template is cut to this.
inline constexpr std::uint64_t key = 256;
/// Tasks that one handler process takes at once.
inline constexpr std::uint32_t handler_tasks = 4096;
inline constexpr Duration retry_after = 24h;

inline constexpr std::uint32_t slots = 4096;
/// Attempts that one worker holds at once, started or not.
inline constexpr std::uint64_t attempts_per_worker = 32'768;
/// Times that a task may be lost after starting, with no new checkpoint between.
inline constexpr std::uint32_t losses = 5;
/// From SIGTERM to SIGKILL.
inline constexpr Duration kill_grace = 5s;
/// How long a worker with a deep queue may gather reports before it sends them.
inline constexpr Duration report_delay = 16ms;

}  // namespace dorami::limits
