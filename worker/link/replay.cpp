#include "worker/link/replay.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "common/digest.hpp"
#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/overloaded.hpp"
#include "common/task_values.hpp"
#include "common/text.hpp"
#include "worker/tasks/descendants.hpp"
#include "worker/tasks/handler_lines.hpp"
#include "worker/tasks/launcher.hpp"
#include "worker/tasks/pipes.hpp"
#include "worker/tasks/scratch.hpp"
#include "worker/tasks/surroundings.hpp"
#include "worker/tasks/task_socket.hpp"

namespace dorami {
namespace {

void note(std::string_view text) {
  std::fputs(fmt::format("dorami: {}\n", printable(text.substr(0, KiB))).c_str(), stderr);
}

/// Plays the worker for one task.
class Replayer {
 public:
  explicit Replayer(const Replay& replay)
      : replay_(replay),
        start_{.task = replay.setup.task,
               .attempt = replay.setup.attempt,
               .step = std::make_shared<StepSpec>(replay.setup.step),
               .input = replay.setup.input,
               .checkpoint = replay.setup.checkpoint.value_or("")} {}

  int run() {
    std::signal(SIGPIPE, SIG_IGN);
    tasks::adopt_orphans();
    // The terminal sends these to the task too, and a debugger lives through them.
    loop_.on_signals({SIGINT, SIGQUIT}, [](int /*signal*/) {});
    loop_.on_signals({SIGTERM, SIGHUP}, [this](int signal) { kill(pid_, signal); });
    loop_.on_signals({SIGCHLD}, [this](int /*signal*/) { reap(); });
    start_.step->handler ? launch_handler() : launch_command();
    loop_.run();
    tasks::kill_descendants();
    if (!start_.step->handler) {
      if (!exit_.error.empty()) note(exit_.error);
      return exit_.code;
    }
    while (read_lines()) {
    }
    if (answer_) return *answer_;
    note(exit_.error.empty() ? "the handler exited without an answer" : "the handler was " + exit_.error);
    return std::max(exit_.code, 1);
  }

 private:
  void launch_command() {
    const Fd nothing = open_file("/dev/null", O_RDONLY);
    launch(surroundings_.command_for(start_, replay_.folder, secret_), replay_.wrapper,
           {replay_.wrapper.empty() ? nothing.get() : STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  }

  void launch_handler() {
    tasks::PipeEnds input;
    tasks::PipeEnds output;
    input_.emplace(loop_, std::move(input.write));
    output_.emplace(loop_, std::move(output.read), [this] { read_lines(); });
    std::vector<std::string> wrapper = replay_.wrapper;
    std::vector<int> descriptors{input.read.get(), output.write.get(), STDERR_FILENO};
    if (!wrapper.empty() && base_name(wrapper.front()).ends_with("gdb")) {
      wrapper.insert(wrapper.begin() + 1, {"-iex", R"(set exec-wrapper /bin/sh -c 'exec "$@" <&3 >&4 3<&- 4>&-' sh)"});
      descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, input.read.get(), output.write.get()};
    }
    launch(surroundings_.process_for(start_, replay_.folder), wrapper, descriptors);
  }

  void launch(tasks::Run order, std::vector<std::string> wrapper, const std::vector<int>& descriptors) {
    if (!wrapper.empty() && wrapper.front().find('/') != std::string::npos) {
      wrapper.front() = std::filesystem::absolute(wrapper.front());
    }
    order.arguments.insert(order.arguments.begin(), wrapper.begin(), wrapper.end());
    const auto launched = tasks::Launcher(tasks::Launcher::Group::ours).launch(order, descriptors);
    if (const auto* failure = std::get_if<tasks::Done>(&launched)) throw Error(Fault::bad_input, failure->error);
    pid_ = std::get<pid_t>(launched);
  }

  void reap() {
    tasks::reap_children([this](pid_t pid, int status) {
      if (pid != pid_) return;
      exit_ = tasks::describe_status(status);
      loop_.stop();
    });
  }

  bool relay(Fence /*fence*/, std::string_view secret, const exec::Event& request) {
    if (!same_secret(secret, secret_)) return false;
    loop_.post([this, answer = serve(request)] { socket_.answer(answer); });
    return true;
  }

  exec::Answer serve(const exec::Event& request) {
    return std::visit(
        Overloaded{
            [&](const exec::SaveCheckpoint& save) {
              if (save.bytes.size() > limits::checkpoint) {
                return exec::Answer{save.call, Error(Fault::too_large, "the checkpoint is too large")};
              }
              start_.checkpoint = save.bytes;
              note("checkpoint, not saved: " + save.bytes);
              return exec::Answer{save.call};
            },
            [&](const exec::LoadCheckpoint& load) { return exec::Answer{load.call, {}, start_.checkpoint}; },
            [&](const exec::ReportProgress& report) {
              note(fmt::format("progress: {} of {}", report.progress.done, report.progress.total));
              return exec::Answer{report.call};
            },
            [&](const exec::Spawned& spawned) {
              const std::string& step = spawned.step.empty() ? start_.step->name : spawned.step;
              for (const std::string& input : spawned.inputs) {
                note(fmt::format("spawn into {}, not added: {}", step, untag(input)));
              }
              return exec::Answer{spawned.call};
            },
            [&](const exec::RetryAfter& retry) {
              note("retry after " + format_duration(retry.wait));
              return exec::Answer{retry.call};
            },
            [&](const exec::ReadOutputs& read) { return outputs_for(read); },
            [](const auto& /*other*/) { return exec::Answer{}; },
        },
        request);
  }

  [[nodiscard]] exec::Answer outputs_for(const exec::ReadOutputs& read) const {
    exec::Answer answer{read.call};
    try {
      replay_.read_outputs(read.step, [&](std::string_view piece) {
        answer.bytes += piece;
        if (answer.bytes.size() <= limits::reply_body) return;
        throw Error(Fault::too_large, "a replay reads at most " + format_size(limits::reply_body) + " of outputs");
      });
    } catch (const Error& error) {
      answer = {read.call, error};
    }
    return answer;
  }

  bool read_lines() {
    if (!output_->read(unread_)) return false;
    std::string_view rest = unread_;
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
      try {
        if (input_) take(tasks::HandlerLine(rest.substr(0, end)));
      } catch (const Error& error) {
        // It may be the wrapper's own line, and whoever is debugging wants to see what follows.
        note(fmt::format("a worker would kill this handler, which {}", error.what()));
      }
    }
    unread_.erase(0, unread_.size() - rest.size());
    if (input_) input_->flush();
    return true;
  }

  void take(const tasks::HandlerLine& line) {
    using Kind = tasks::HandlerLine::Kind;
    constexpr std::uint64_t id = 1;
    std::string& replies = input_->unsent();
    // Again each time, since a debugger may start it again.
    if (line.kind == Kind::ready) return tasks::append_task_line(replies, id, start_, line.greeting().details);
    if (line.id != id) throw line.complaint("named an id that it was never given");
    if (line.is_answer()) return take_answer(line);
    if (line.kind == Kind::log) return write_all(STDERR_FILENO, tasks::log_text(line.value), "standard error");
    if (line.kind == Kind::progress) serve(exec::ReportProgress{{}, line.progress({})});
    if (line.kind == Kind::spawn) serve(exec::Spawned{{}, {}, json::text_of(line.step), line.spawned()});
    if (line.kind != Kind::checkpoint && line.kind != Kind::input_of) return;
    const bool saves = line.kind == Kind::checkpoint;
    const exec::Answer answer = saves ? serve(exec::SaveCheckpoint{{}, {}, std::string(line.value)})
                                      : serve(exec::ReadOutputs{{}, {}, json::text_of(line.value)});
    if (answer.error) return tasks::append_error_line(replies, id, answer.error->what());
    saves ? tasks::append_flag_line(replies, id, "saved") : tasks::append_outputs_line(replies, id, answer.bytes);
  }

  void take_answer(const tasks::HandlerLine& line) {
    if (line.kind == tasks::HandlerLine::Kind::cancelled) throw line.complaint("dropped a task unasked");
    answer_ = line.kind == tasks::HandlerLine::Kind::output ? 0 : 1;
    if (answer_ == 0) {
      write_all(STDOUT_FILENO, std::string(line.value) + '\n', "standard output");
    } else {
      if (!line.details.empty()) write_all(STDERR_FILENO, tasks::log_text(line.details), "standard error");
      if (const auto wait = line.retry_after()) serve(exec::RetryAfter{{}, {}, *wait});
      note(line.error());
    }
    input_.reset();
    if (replay_.wrapper.empty()) patience_.set(net::now() + limits::kill_grace);
  }

  const Replay& replay_;
  exec::Start start_;
  /// For the task's socket and its `dorami`.
  tasks::TempFolder temp_{"replay"};
  tasks::Scratch scratch_{temp_.path(), std::nullopt};
  tasks::Surroundings surroundings_{"replay", "default", scratch_.socket(), scratch_.programs()};
  std::string secret_ = random_hex(16);
  net::Loop loop_;
  tasks::TaskSocket socket_{loop_, scratch_.socket(), std::nullopt, 256, std::bind_front(&Replayer::relay, this)};
  pid_t pid_ = 0;
  tasks::Done exit_;

  std::optional<tasks::PipeWriter> input_;
  std::optional<tasks::PipeReader> output_;
  std::string unread_;
  /// A handler's, as an exit code.
  std::optional<int> answer_;
  net::Timer patience_{loop_, [this] { kill(pid_, SIGKILL); }};
};

}  // namespace

int replay_task(const Replay& replay) { return Replayer(replay).run(); }

}  // namespace dorami
