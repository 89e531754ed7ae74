#pragma once
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/tasks/emit.hpp"
#include "worker/tasks/handler_lines.hpp"
#include "worker/tasks/keepers.hpp"
#include "worker/tasks/pipes.hpp"

namespace dorami::tasks {

/// One process of a handler, from before its start until it has gone, and the tasks that it has been given.
class Handler {
 public:
  static constexpr std::size_t requests_at_once = 16;

  struct Fate {
    /// Set if it never became ready.
    std::optional<exec::Exit> failed_start;
    /// It did not end on the worker's wish, and before it had done much.
    bool died_young = false;
  };
  /// What all the handlers of a worker have in common.
  struct Common {
    net::Loop& loop;
    Keepers& keepers;
    Emit emit;
    /// Apart from those of the task socket.
    std::uint64_t last_call = std::uint64_t{1} << 63;
  };
  struct Events {
    /// It has ended its last task, and would take more.
    std::function<void()> idle;
    /// It takes no more.
    std::function<void()> closing;
    /// The last event. All its tasks have been accounted for.
    std::function<void(Fate)> gone;
  };

  Handler(Common& common, Run order, Events events);

  /// Starts the process at `when`.
  void launch_at(TimePoint when);
  [[nodiscard]] bool is_launched() const { return state_ != State::planned; }
  /// For one that is not launched: ends its tasks so, and is gone.
  void call_off(const exec::Exit& why);
  /// For an idle one: closes its standard input.
  void retire();
  /// The same at `when`, unless it has a task by then.
  void retire_at(TimePoint when);

  void give(exec::Start&& start);
  /// These return whether the attempt or the call is its own. After `stop` it may be gone.
  bool stop(Fence fence, int signal);
  bool recall(Fence fence);
  bool answer(const exec::Answer& answer);
  void flush();

 private:
  enum class State : std::uint8_t { planned, starting, ready, closing };
  /// Why it is closing.
  enum class Cause : std::uint8_t { crash, stale_answer, ignored_cancel, not_needed };
  struct Request {
    exec::CallId call{};
    /// For `input_of`.
    std::optional<std::string> step;
    std::string outputs;
    /// Empty until it is known.
    std::string reply;
  };
  struct Task {
    exec::Start start;
    bool cancelled = false;
    bool recalled = false;
    std::vector<Request> requests;
  };
  using Tasks = std::map<std::uint64_t, Task>;

  // handler.cpp: the process.
  void on_timer();
  void launch();
  void become_ready(const HandlerLine::Greeting& greeting);
  void offer_room() const;
  Tasks::iterator find(Fence fence);
  void close(Cause cause, std::string complaint);
  void kill(Cause cause, std::string complaint = {});
  void expect_exit(std::string complaint);
  void end(Done done);
  [[nodiscard]] exec::Exit explain(Done done) const;
  void hand_back(const exec::Exit& exit);

  // handler_reading.cpp: what it says.
  bool read_output();
  bool read_errors();
  void take_lines(std::string_view lines);
  void take(const HandlerLine& line, std::uint32_t answers_left);
  void take_request(Tasks::iterator task, const HandlerLine& line);
  void take_answer(Tasks::iterator task, const HandlerLine& line, std::uint32_t answers_left);

  Common& common_;
  Run order_;
  std::string program_;
  Events events_;
  State state_ = State::planned;
  Cause cause_ = Cause::crash;
  /// What it did wrong, which finishes "the handler …".
  std::string complaint_;
  bool killed_ = false;
  std::optional<HandlerLine::Greeting> greeting_;
  Duration time_to_start_{};
  net::Timer timer_;

  Keepers::Hire keeper_;
  std::optional<PipeWriter> input_;
  std::optional<PipeReader> output_;
  std::optional<PipeReader> errors_;
  std::string unfinished_line_;
  std::uint64_t longest_line_ = 0;
  std::vector<HandlerLine> lines_;
  /// The end of its standard error.
  std::string last_errors_;

  /// By id.
  Tasks tasks_;
  std::uint64_t last_id_ = 0;
  /// Filled only when an attempt is looked for, up to `last_indexed_`.
  std::unordered_map<Fence, std::uint64_t> ids_;
  std::uint64_t last_indexed_ = 0;
  std::unordered_map<exec::CallId, std::uint64_t> callers_;
  TimePoint ready_at_ = never;
  /// When it was last given a first task, or last ended one.
  TimePoint tasks_changed_at_;
  bool silent_since_cancel_ = false;
};

}  // namespace dorami::tasks
