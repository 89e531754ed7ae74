#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/executor/effects.hpp"

/// The lines of the protocol in docs/handlers.md. What reads them throws an Error that finishes "the handler …".
namespace dorami::tasks {

/// What `input_of` may give.
inline constexpr std::uint64_t most_outputs = 64 * MiB;

/// A line from a handler. Its views are JSON as it was written, and empty for keys that it lacks.
struct HandlerLine {
  /// The last three end a task.
  enum class Kind : std::uint8_t { ready, checkpoint, spawn, progress, log, input_of, output, error, cancelled };

  explicit HandlerLine(std::string_view line);

  [[nodiscard]] bool is_answer() const { return kind >= Kind::output; }

  struct Greeting {
    std::uint32_t at_once = 1;
    std::uint32_t ahead = 0;
    bool details = false;
  };
  [[nodiscard]] Greeting greeting() const;
  /// Tagged.
  [[nodiscard]] std::vector<std::string> spawned() const;
  [[nodiscard]] wire::Progress progress(Fence fence) const;
  [[nodiscard]] std::string error() const;
  [[nodiscard]] std::optional<Duration> retry_after() const;
  /// An Error that quotes the line.
  [[nodiscard]] Error complaint(std::string_view what) const;

  std::string_view text;
  Kind kind = Kind::ready;
  std::uint64_t id = 0;
  /// Of the key that gives the kind.
  std::string_view value;
  std::string_view step;
  std::string_view details;
};

/// A JSON string's content, with a newline at its end.
std::string log_text(std::string_view json);

/// A trace context differs for each job, and would keep a process from serving the next. So it goes in a task's line.
StringMap without_trace_context(StringMap environment);

void append_task_line(std::string& out, std::uint64_t id, const exec::Start& start, bool details);
/// {"id": 7, "key": true}
void append_flag_line(std::string& out, std::uint64_t id, std::string_view key);
void append_error_line(std::string& out, std::uint64_t id, std::string_view why);
/// An error instead, if they are too large or not text.
void append_outputs_line(std::string& out, std::uint64_t id, std::string_view outputs);

}  // namespace dorami::tasks
