#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <span>

#include "client/sdk/attempt.hpp"
#include "client/sdk/stdio.hpp"
#include "common/error.hpp"
#include "common/json_text.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::inline sdk::detail {
namespace {

constexpr std::uint32_t tasks_ahead = 1024;
constexpr std::size_t longest_error = 4 * KiB;

thread_local Attempt* running_here = nullptr;

template <class Integer>
Integer integer_of(std::string_view json) {
  return parse_integer<Integer>(json::text_of(json)).value_or(0);
}

void read_detail(std::string_view key, std::string_view value, std::optional<TaskDetails>& details) {
  const auto target = [&]() -> TaskDetails& { return details ? *details : details.emplace(); };
  if (key == "job") target().job = json::text_of(value);
  if (key == "step") target().step = json::text_of(value);
  if (key == "index") target().index = integer_of<std::uint64_t>(value);
  if (key == "fence") target().fence = integer_of<std::uint64_t>(value);
  if (key == "traceparent") target().traceparent = json::text_of(value);
  if (key == "depth") target().depth = integer_of<std::uint32_t>(value);
}

/// Of a line that is no task it reads only the id, and leaves `attempt` 0.
Assignment read_line(std::string_view line) {
  Assignment task;
  json::for_each_member(line, [&](std::string_view quoted_key, std::string_view value) {
    const std::string_view key = quoted_key.substr(1, quoted_key.size() - 2);
    if (key == "id") {
      task.id = integer_of<std::uint64_t>(value);
    } else if (key == "input") {
      task.input = value;
    } else if (key == "attempt") {
      task.attempt = integer_of<std::uint32_t>(value);
    } else if (key == "checkpoint") {
      task.checkpoint = value;
    } else if (key == "input_base64") {
      task.input = from_base64(json::text_of(value));
      task.input_is_bytes = true;
    } else {
      read_detail(key, value, task.details);
    }
  });
  return task;
}

/// One thread reads the worker's lines, so that it hears a cancel whatever the tasks do. The others run tasks.
class Server {
 public:
  Server(const Execute& execute, const ServeOptions& options, ProtocolPipes pipes)
      : execute_(execute), options_(options), incoming_(pipes.in), outbox_(pipes.out) {}

  void run() {
    outbox_.send(fmt::format(R"({{"ready":{},"details":{}{}}})"
                             "\n",
                             options_.threads, options_.details || !options_.middleware.empty(),
                             options_.threads == 1 ? fmt::format(R"(,"ahead":{})", tasks_ahead) : ""));
    std::vector<std::jthread> threads;
    threads.emplace_back([this] { read_lines(); });
    while (threads.size() < options_.threads) threads.emplace_back([this] { run_tasks(); });
    run_tasks();
  }

 private:
  void read_lines() {
    std::string unfinished;
    std::vector<char> block(64 * KiB);
    for (ssize_t size = 0; (size = read(incoming_, block.data(), block.size())) != 0;) {
      if (size < 0 && errno == EINTR) continue;
      if (size < 0) break;
      const std::string_view bytes(block.data(), static_cast<std::size_t>(size));
      // With no newline this wraps round to 0.
      const std::size_t whole = bytes.rfind('\n') + 1;
      if (whole > 0) take_lines(std::exchange(unfinished, {}).append(bytes, 0, whole - 1));
      unfinished += bytes.substr(whole);
    }
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (Attempt* attempt : running_) attempt->stop.request_stop();
    arrived_.notify_all();
  }

  void take_lines(std::string_view lines) {
    std::unique_lock lock(mutex_);
    for (const std::string_view line : split(lines, '\n')) {
      if (Assignment task = read_line(line); task.attempt > 0) {
        waiting_.push_back(std::move(task));
      } else {
        deliver(task.id, line, lock);
      }
    }
    const std::size_t wanted = std::min<std::size_t>(waiting_.size(), options_.threads);
    lock.unlock();
    for (std::size_t woken = 0; woken < wanted; ++woken) arrived_.notify_one();
  }

  void deliver(std::uint64_t id, std::string_view line, std::unique_lock<std::mutex>& lock) {
    const auto running = std::ranges::find(running_, id, [](const Attempt* attempt) { return attempt->task.id; });
    const bool is_cancel = json::member(line, "cancel").has_value();
    if (!is_cancel && !json::member(line, "recall")) {
      if (running != running_.end()) (*running)->take_reply(line);
    } else if (running != running_.end()) {
      if (!is_cancel) return;
      // The task's own stop callbacks run here, and may take their time.
      std::stop_source stop = (*running)->stop;
      lock.unlock();
      stop.request_stop();
      lock.lock();
    } else if (const auto waiting = std::ranges::find(waiting_, id, &Assignment::id); waiting != waiting_.end()) {
      waiting_.erase(waiting);
      outbox_.gather(fmt::format("{{\"id\":{},\"cancelled\":true}}\n", id));
    }
  }

  void run_tasks() {
    Attempt attempt(outbox_);
    std::string answer;
    while (begin(attempt)) {
      running_here = &attempt;
      execute(attempt, answer);
      running_here = nullptr;
      attempt.flush_printed();
      if (end(attempt) && options_.threads == 1) {
        outbox_.gather(answer);
      } else {
        outbox_.send(answer);
      }
    }
    outbox_.send({});
  }

  /// Waits for a task. Returns false once none will come.
  bool begin(Attempt& attempt) {
    attempt.stop = {};
    attempt.reply.reset();
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return closed_ || !waiting_.empty(); });
    if (waiting_.empty()) return false;
    attempt.task = std::move(waiting_.front());
    waiting_.pop_front();
    running_.push_back(&attempt);
    if (closed_) attempt.stop.request_stop();
    return true;
  }

  /// Returns whether more tasks are waiting.
  bool end(Attempt& attempt) {
    const std::lock_guard lock(mutex_);
    std::erase(running_, &attempt);
    return !waiting_.empty();
  }

  void execute(Attempt& attempt, std::string& answer) const {
    const auto fail = [&](std::string_view why) {
      answer.clear();
      attempt.start_line(answer, "error");
      answer += quoted_text(why.substr(0, longest_error));
    };
    try {
      answer.clear();
      attempt.start_line(answer, "output");
      Context context(attempt);
      execute_within(options_.middleware, context, answer);
    } catch (const RetryAfter& later) {
      fail(later.what());
      answer += fmt::format(R"(,"retry_after":{:.3f})", later.delay().count());
    } catch (const std::exception& error) {
      fail(error.what());
    }
    answer += "}\n";
  }

  void execute_within(std::span<const std::shared_ptr<Middleware>> layers, Context& context, std::string& out) const {
    if (layers.empty()) return as_std_exception([&] { execute_(context, out); });
    Middleware& layer = *layers.front();
    const std::size_t start = out.size();
    as_std_exception([&] { layer.before(context); });
    try {
      execute_within(layers.subspan(1), context, out);
    } catch (const std::exception& error) {
      as_std_exception([&] { layer.on_error(context, error); });
      throw;
    }
    as_std_exception([&] { layer.after(context, std::string_view(out).substr(start)); });
  }

  template <class Call>
  static void as_std_exception(Call call) {
    try {
      call();
    } catch (const std::exception&) {
      throw;
    } catch (...) {
      throw std::runtime_error("the task threw something that is not a std::exception");
    }
  }

  const Execute& execute_;
  const ServeOptions& options_;
  int incoming_;
  Outbox outbox_;

  std::mutex mutex_;
  std::condition_variable arrived_;
  /// Bounded by the worker, which sends no more than the ready line allows.
  std::deque<Assignment> waiting_;
  std::vector<Attempt*> running_;
  bool closed_ = false;
};

int refuse(std::string_view why) {
  std::fputs(fmt::format("dorami: {}\n", why).c_str(), stderr);
  return 2;
}

}  // namespace

int serve(const Execute& execute, const ServeOptions& options) {
  if (options.threads < 1 || options.threads > limits::handler_tasks) {
    return refuse(fmt::format("ServeOptions::threads must be from 1 to {}", limits::handler_tasks));
  }
  if (isatty(STDIN_FILENO) != 0) return refuse("this is a handler; start it with `dorami map --handler`");
  const ProtocolPipes pipes = claim_pipes();
  divert_printing([](std::string_view bytes) {
    if (running_here != nullptr) running_here->print(bytes);
    return running_here != nullptr;
  });
  // A forked child has no thread but this one, and must not write into the protocol.
  pthread_atfork(nullptr, nullptr, [] { running_here = nullptr; });
  Server(execute, options, pipes).run();
  return 0;
}

}  // namespace dorami::inline sdk::detail
