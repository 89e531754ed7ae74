#pragma once
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "dorami/checkpoint.hpp"
#include "dorami/json.hpp"

namespace dorami::inline sdk {

namespace detail {
struct Attempt;
}

/// Ends a task that was cancelled, timed out or superseded.
class Cancelled : public std::runtime_error {
 public:
  Cancelled() : runtime_error("cancelled") {}
};

/// Runs the task again after `delay`. That spends no retry, and holds back the task's whole key.
class RetryAfter : public std::runtime_error {
 public:
  explicit RetryAfter(std::chrono::duration<double> delay, const std::string& why = "asked to be tried again later");
  [[nodiscard]] std::chrono::duration<double> delay() const { return delay_; }

 private:
  std::chrono::duration<double> delay_;
};

struct TaskDetails {
  std::string job;
  std::string step;
  std::uint64_t index = 0;
  /// Higher in each later attempt, to guard writes elsewhere against a superseded one.
  std::uint64_t fence = 0;
  /// How many spawns lead to this task.
  std::uint32_t depth = 0;
  /// The W3C trace context of the job's submit, or empty.
  std::string traceparent;
};

/// One attempt at one task, valid until that ends. Any thread may use it. What waits throws Cancelled once the task is.
class Context {
 public:
  explicit Context(detail::Attempt& attempt) : attempt_(attempt) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// From 1.
  [[nodiscard]] std::uint32_t attempt() const;
  /// Needs ServeOptions::details or some middleware.
  [[nodiscard]] const TaskDetails& details() const;

  template <class Input = std::string>
  [[nodiscard]] Input input() const {
    if constexpr (std::is_same_v<Input, std::string>) {
      return input_text();
    } else {
      return detail::from_json_text<Input>(input_json());
    }
  }

  /// Once a stop is requested the task should end soon, or the worker kills this process.
  [[nodiscard]] std::stop_token stop_token() const;
  void throw_if_cancelled() const;
  void sleep_for(std::chrono::nanoseconds span) const;

  /// Returns once `state`, of any type that cereal serialises, is durable.
  template <class State>
  void checkpoint(const State& state) {
    send_checkpoint(detail::save_checkpoint(state));
  }
  /// What an earlier attempt saved last. Throws BadValue if that is damaged or of another type.
  template <class State>
  [[nodiscard]] std::optional<State> last_checkpoint() const {
    if (checkpoint_json().empty()) return std::nullopt;
    return detail::load_checkpoint<State>(checkpoint_json());
  }

  void progress(std::uint64_t done, std::uint64_t total);
  /// Adds a line to the task's log.
  void log(std::string_view line);
  /// Adds a task to this step or another. It counts once this task has saved a checkpoint or succeeded.
  template <class Input>
  void spawn(const Input& input, std::string_view step = {}) {
    send_spawn(detail::json_text(input), step);
  }
  /// The outputs of a step that this one needs, in index order. Those of a handler are one line of JSON each.
  std::string outputs_of(std::string_view step);
  [[noreturn]] static void retry_after(std::chrono::duration<double> delay) { throw RetryAfter(delay); }

 private:
  [[nodiscard]] std::string input_text() const;
  [[nodiscard]] std::string_view input_json() const;
  [[nodiscard]] std::string_view checkpoint_json() const;
  void send_checkpoint(std::string_view json);
  void send_spawn(std::string_view json, std::string_view step);

  detail::Attempt& attempt_;
};

/// A kind of task. See dorami/json.hpp for the types that fit; `Output` may also be void.
template <class Input = std::string, class Output = std::string>
class Task {
 public:
  virtual ~Task() = default;
  /// Whatever it throws fails this attempt alone.
  virtual Output execute(Input input, Context& context) = 0;
};

/// Wraps each attempt, on the thread that runs it. What a method throws fails the attempt.
class Middleware {
 public:
  virtual ~Middleware() = default;
  virtual void before(Context& /*context*/) {}
  virtual void after(Context& /*context*/, std::string_view /*output_json*/) {}
  /// Also sees RetryAfter and Cancelled. The error goes on afterwards.
  virtual void on_error(Context& /*context*/, const std::exception& /*error*/) {}
};

struct ServeOptions {
  /// How many tasks this process runs at once, all on the one Task object. One is fastest for tiny tasks.
  std::uint32_t threads = 1;
  /// The first is the outermost.
  std::vector<std::shared_ptr<Middleware>> middleware;
  /// Asks for Context::details, which costs a tiny task about as much as all else.
  bool details = false;
};

namespace detail {
/// Appends the task's output, as JSON.
using Execute = std::function<void(Context&, std::string&)>;
int serve(const Execute& execute, const ServeOptions& options);
}  // namespace detail

/// Serves tasks on standard input and output until the worker closes them, and returns the exit code for `main`. All
/// else that the process prints goes to the log.
template <class Input, class Output>
int serve(Task<Input, Output>& task, const ServeOptions& options = {}) {
  const auto execute = [&task](Context& context, std::string& out) {
    if constexpr (std::is_void_v<Output>) {
      task.execute(context.input<std::remove_cvref_t<Input>>(), context);
      out += "null";
    } else {
      detail::append_json(out, task.execute(context.input<std::remove_cvref_t<Input>>(), context));
    }
  };
  return detail::serve(execute, options);
}

}  // namespace dorami::inline sdk
