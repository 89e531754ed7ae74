#pragma once
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "client/sdk/outbox.hpp"
#include "dorami/task.hpp"

namespace dorami::inline sdk::detail {

/// A task as the worker sent it.
struct Assignment {
  std::uint64_t id = 0;
  std::uint32_t attempt = 0;
  /// JSON; or, with `input_is_bytes`, a line that is not UTF-8.
  std::string input = "null";
  bool input_is_bytes = false;
  /// JSON, or empty.
  std::string checkpoint;
  std::optional<TaskDetails> details;
};

/// What a Context works on. Each serving thread has one, and uses it for task after task.
struct Attempt {
  explicit Attempt(Outbox& lines) : outbox(lines) {}

  /// Appends `{"id":…,"key":`.
  void start_line(std::string& line, std::string_view key) const;
  /// `more` is further entries, each after a comma.
  void tell(std::string_view key, std::string_view json, std::string_view more = {}) const;
  /// Returns the worker's reply. Throws Cancelled, or the error that the worker replies with.
  std::string ask(std::string_view key, std::string_view json);
  void take_reply(std::string_view line);

  /// Sends whole lines, since a stream writes each value apart.
  void print(std::string_view bytes);
  void flush_printed();

  Outbox& outbox;
  Assignment task;
  std::stop_source stop;
  /// Only the serving thread's own printing comes here.
  std::string printed;

  /// Held from a request until its reply.
  std::mutex asking;
  std::mutex mutex;
  std::condition_variable_any changed;
  std::optional<std::string> reply;
};

/// `bytes` as a JSON string, with escapes such as \xff for what is not UTF-8.
std::string quoted_text(std::string_view bytes);

}  // namespace dorami::inline sdk::detail
