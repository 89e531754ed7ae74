#include "worker/link/worker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "common/digest.hpp"
#include "common/log.hpp"
#include "common/overloaded.hpp"
#include "common/version.hpp"
#include "worker/executor/executor.hpp"
#include "worker/link/prober.hpp"
#include "worker/link/uplink.hpp"
#include "worker/link/watchers.hpp"
#include "worker/tasks/command_runner.hpp"
#include "worker/tasks/cpu_allowance.hpp"
#include "worker/tasks/handler_runner.hpp"
#include "worker/tasks/job_folders.hpp"
#include "worker/tasks/runners.hpp"
#include "worker/tasks/scratch.hpp"
#include "worker/tasks/spool.hpp"
#include "worker/tasks/task_socket.hpp"

namespace dorami {
namespace {

constexpr std::size_t id_bytes = 16;
/// Steps that may follow each other at once, when each one's actions bring events.
constexpr int steps_in_a_row = 3;

std::size_t most_calls(std::uint32_t slots) { return 256 + std::size_t{2} * slots; }

Path identity_file(const Path& data) { return data / "identity"; }

/// What a worker is made of before it has a loop.
struct Foundation {
  const WorkerOptions& options;
  const wire::Hello& self;
  const std::optional<tasks::User>& user;
  tasks::Guardian& guardian;
  const tasks::Scratch& scratch;
  Path data;
};

/// Feeds events to the executor, and performs its effects.
class Worker {
 public:
  explicit Worker(const Foundation& base)
      : executor_(base.self, base.options.grace, [this](const StepSpec& step) { return runners_.shares_folder(step); }),
        identity_(open_file(identity_file(base.data), O_RDONLY)),
        guardian_(base.guardian),
        spool_(base.scratch.spool()),
        folders_(loop_, base.scratch.jobs(), {base.data / "dorami-cache", base.options.cache_size}, base.user,
                 emitter()),
        socket_(loop_, base.scratch.socket(), base.user, most_calls(base.self.slots), add_runners(base)),
        uplink_(loop_, base.options.join, base.options.token, emitter()) {
    middleware_.add(task_logging());
    middleware_.add(task_metrics(loop_, base.data / "metrics.prom"));
    if (!base.options.trace.empty()) middleware_.add(task_trace(base.options.trace, base.self.name));
  }

  void run() {
    loop_.on_signals({SIGTERM, SIGINT}, [this](int /*signal*/) { handle(exec::StopRequested{}); });
    loop_.on_signals({SIGCHLD}, [this](int /*signal*/) { reap(); });
    reap();
    loop_.run();
  }

 private:
  tasks::Emit emitter() {
    return [this](exec::Event&& event) { handle(std::move(event)); };
  }

  /// The kinds of task. Returns the way in for calls to the task socket.
  tasks::TaskSocket::Relay add_runners(const Foundation& base) {
    const tasks::Surroundings surroundings{base.self.name, base.self.region, base.scratch.socket(),
                                           base.scratch.programs()};
    runners_.add<tasks::HandlerRunner>(loop_, keepers_, surroundings, base.self.slots);
    auto& commands = runners_.add<tasks::CommandRunner>(keepers_, surroundings);
    return std::bind_front(&tasks::CommandRunner::relay, &commands);
  }

  void handle(exec::Event&& event) {
    if (const auto* spool = std::get_if<exec::SpoolFailed>(&event)) {
      log::error("{}", spool->error);
    } else if (const auto* received = std::get_if<exec::Received>(&event)) {
      if (std::holds_alternative<wire::Welcome>(received->message)) show_joined(F_RDLCK);
    } else if (std::holds_alternative<exec::LinkClosed>(event)) {
      show_joined(F_UNLCK);
    }
    const bool was_draining = executor_.draining();
    executor_.handle(std::move(event), net::now());
    if (!was_draining && executor_.draining()) log::info("draining, with {} running", executor_.running());
    step_soon();
  }

  /// For `worker_is_joined`. Unlike a file, a lock needs no room on the disk and does not outlive a killed worker.
  void show_joined(short lock_type) const {
    const struct flock whole_file{.l_type = lock_type};
    fcntl(identity_.get(), F_OFD_SETLK, &whole_file);
  }

  /// After the other events that are ready, so that a task that has ended is not timed out by a late timer.
  void step_soon() {
    has_news_ = true;
    if (!std::exchange(step_posted_, true)) loop_.post([this] { step(); });
  }

  void step() {
    for (int steps = 0; steps < steps_in_a_row && std::exchange(has_news_, false); ++steps) {
      executor_.step(net::now(), effects_);
      uplink_.send(effects_.pongs, effects_.messages);
      middleware_.announce(effects_.changes);
      for (exec::Action& action : effects_.actions) perform(action);
    }
    runners_.tell(&tasks::Runner::flush);
    timer_.set(effects_.wake);
    step_posted_ = false;
    if (has_news_) step_soon();
  }

  void perform(exec::Action& action) {
    std::visit(Overloaded{
                   [&](exec::Start& start) {
                     const std::string& folder = folders_.path(start.folder);
                     runners_.start(std::move(start), folder);
                   },
                   [&](exec::Recall order) { runners_.tell(&tasks::Runner::recall, order.fence); },
                   [&](exec::Terminate stop) { runners_.stop(stop.fence, SIGTERM); },
                   [&](exec::Kill stop) { runners_.stop(stop.fence, SIGKILL); },
                   [&](exec::Answer& answer) {
                     runners_.tell(&tasks::Runner::answer, answer);
                     socket_.answer(std::move(answer));
                   },
                   [&](const exec::WriteSpool& write) {
                     if (auto failure = spool_.write(write)) handle(std::move(*failure));
                   },
                   [&](const exec::ReadSpool& read) { handle(spool_.read(read)); },
                   [&](const exec::RemoveSpool& remove) { spool_.remove(remove); },
                   [&](exec::OpenFolder& open) { folders_.open(std::move(open)); },
                   [&](exec::WriteFolder& write) { folders_.write(std::move(write)); },
                   [&](exec::RemoveFolder remove) {
                     runners_.tell(&tasks::Runner::leave_folder, remove.folder);
                     folders_.remove(remove.folder);
                   },
                   [&](const exec::Probe& order) { prober_.probe(order.target); },
                   [&](const exec::HangUp& order) { uplink_.hang_up(order.reason); },
                   [&](const exec::Quit& quit) {
                     if (quit.error) throw Error(*quit.error);
                     loop_.stop();
                   },
               },
               action);
  }

  void reap() {
    if (!guardian_.reap())
      throw Error(Fault::internal, "the guardian was killed, so this worker and its tasks stop too");
  }

  net::Loop loop_;
  exec::Executor executor_;
  exec::Effects effects_;
  bool step_posted_ = false;
  bool has_news_ = false;
  net::Timer timer_{loop_, [this] { step_soon(); }};
  Fd identity_;
  tasks::Guardian& guardian_;
  tasks::Spool spool_;
  tasks::JobFolders folders_;
  tasks::Keepers keepers_{loop_, guardian_};
  tasks::Runners runners_{keepers_, emitter()};
  tasks::TaskSocket socket_;
  Prober prober_{loop_, emitter()};
  MiddlewareStack middleware_;
  Uplink uplink_;
};

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (gethostname(name.data(), name.size() - 1) != 0) throw system_error("can't read the host name; give --name");
  return name.data();
}

Path default_data_folder(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ':'; }, '_');
  return state_folder() / ("worker-" + name);
}

/// One that a power cut has left incomplete is made anew.
std::string load_identity(const Path& file) {
  std::string identity = access(file.c_str(), F_OK) == 0 ? read_file(file, KiB) : "";
  if (identity.size() != 2 * id_bytes) {
    identity = random_hex(id_bytes);
    replace_file(file, identity, 0600);
  }
  return identity;
}

void check_file_limit(std::uint32_t slots) {
  const std::uint64_t needed = 128 + slots + most_calls(slots) + 4 * tasks::HandlerRunner::most_processes(slots);
  const std::uint64_t allowed = tasks::raise_file_limit();
  if (allowed >= needed) return;
  throw Error(Fault::bad_input, fmt::format("{} slots need {} open files, and the limit is {}: raise `ulimit -n`, or "
                                            "lower --slots",
                                            slots, needed, allowed));
}

}  // namespace

int run_worker(const WorkerOptions& options) {
  if (options.join.empty()) throw Error(Fault::bad_input, "a worker needs a coordinator's URL: give --join");
  if (options.slots > limits::slots) {
    throw Error(Fault::bad_input, fmt::format("a worker may have at most {} slots", limits::slots));
  }
  wire::Hello self{.name = options.name.empty() ? host_name() : options.name,
                   .boot = random_hex(id_bytes),
                   .region = options.region,
                   .slots = options.slots == 0 ? tasks::cpu_allowance() : options.slots,
                   .labels = options.labels,
                   .resources = options.resources,
                   .version = std::string(version())};
  const std::optional<tasks::User> user = tasks::find_task_user(options.run_as);
  const Path data = options.data.empty() ? default_data_folder(self.name) : options.data;
  // A closed log or a limit on file size must be a failed write, and not the end of the worker.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  const Fd lock = lock_data_folder(data);
  self.identity = load_identity(identity_file(data));
  const tasks::Scratch scratch(data, user);
  tasks::Guardian guardian(user);
  check_file_limit(self.slots);
  Worker worker({options, self, user, guardian, scratch, data});
  log::info("worker {} has {} slots in region {}", self.name, self.slots, self.region);
  worker.run();
  log::info("drained");
  return 0;
}

std::optional<bool> worker_is_joined(const Path& data) {
  const Fd identity(open(identity_file(data).c_str(), O_RDONLY | O_CLOEXEC));
  if (!identity) return std::nullopt;
  struct flock holder{.l_type = F_WRLCK};
  return fcntl(identity.get(), F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

}  // namespace dorami
