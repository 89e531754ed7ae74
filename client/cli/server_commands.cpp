#include <fmt/core.h>

#include <array>
#include <csignal>

#include "client/cli/connection.hpp"
#include "client/cli/local_worker.hpp"
#include "common/log.hpp"
#include "coordinator/server/coordinator.hpp"
#include "worker/link/worker.hpp"
#include "worker/tasks/user.hpp"

namespace dorami::cli {
namespace {

constexpr Option data_option{"data", "DIR", "The data folder (default: under ~/.local/state/dorami)", true};
constexpr Option log_level_option{"log-level", "debug|info|warn|error", "The least that is logged (default info)",
                                  true};
constexpr Option log_format_option{"log-format", "text|json", "How the log is written (default text)", true};

constexpr Option store_option{"store", "URL", "A postgresql:// URL that coordinators share (default: SQLite)", true};
constexpr Option listen_option{"listen", "ADDRESS", "Default 127.0.0.1:7420; port 0 picks a free one", true};
constexpr Option san_option{"san", "NAME", "A further name or address for the certificate", true, 0, Repeat::list};
constexpr Option tls_cert_option{"tls-cert", "FILE", "Your own certificate, for clients such as curl", true};
constexpr Option tls_key_option{"tls-key", "FILE", "Its private key", true};
constexpr Option worker_timeout_option{"worker-timeout", "TIME", "Silence after which a worker is lost (default 6s)",
                                       true};
constexpr Option retain_option{"retain", "TIME", "How long ended jobs are kept (default 30d)", true};

constexpr Option join_option{"join", "URL", "The coordinator, or several; or set DORAMI_URL", true, 0, Repeat::list};
constexpr Option name_option{"name", "NAME", "The worker's name (default: the host name)", true};
constexpr Option region_option{"region", "REGION", "The worker's region (default: default)", true};
constexpr Option slots_option{"slots", "N", "Tasks at once (default: the CPU allowance)", true};
constexpr Option label_option{"label", "KEY=VALUE", "A label that jobs can ask for", true, 0, Repeat::pairs};
constexpr Option resource_option{"resource", "NAME=N", "A resource that tasks can hold", true, 0, Repeat::pairs};
constexpr Option grace_option{"grace", "TIME", "How long a drain lets tasks run on (default 30s)", true};
constexpr Option cache_size_option{"cache-size", "SIZE", "The most shipped files to keep (default 10GiB)", true};
constexpr Option run_as_option{"run-as", "USER", "Run tasks as this user; needs root", true};
constexpr Option trace_option{"trace", "FILE", "Append a line of JSON for each change of a task's state", true};

/// `up` gives its welcome once its worker has joined, or else after this long: no worker can join a standby.
constexpr Duration longest_wait_for_join = 3s;
constexpr Duration join_check_interval = 5ms;

Options log_options() { return {&log_level_option, &log_format_option}; }

Options coordinator_options() {
  return {&data_option,     &store_option,   &listen_option,         &san_option,
          &tls_cert_option, &tls_key_option, &worker_timeout_option, &retain_option};
}

Options worker_options() {
  return {&name_option,  &region_option,     &slots_option,  &label_option, &resource_option,
          &grace_option, &cache_size_option, &run_as_option, &trace_option};
}

template <DescribedEnum Choice>
Choice read_choice(const Arguments& arguments, const Option& option, Choice otherwise) {
  const auto field = arguments.field(option);
  if (!field) return otherwise;
  std::vector<std::string_view> names;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<Choice>>(
      [&](auto one) { names.emplace_back(one.name); });
  return static_cast<Choice>(field->choice(names));
}

void configure_log(const Arguments& arguments) {
  log::configure(read_choice(arguments, log_level_option, log::Level::info),
                 read_choice(arguments, log_format_option, log::Format::text));
}

/// Runs a server. With a JSON log, the Error that stops it is a line of that log too.
template <int (*Serve)(const Arguments&, Console&)>
int logged(const Arguments& arguments, Console& console) {
  configure_log(arguments);
  try {
    return Serve(arguments, console);
  } catch (const Error& error) {
    if (arguments.text(log_format_option) != name_of(log::Format::json)) throw;
    log::error("{}", error.what());
    return exit_code_of(error.fault());
  }
}

Path data_folder(const Arguments& arguments) {
  if (!arguments.has(data_option)) return client::default_data_folder();
  if (arguments.text(data_option).empty()) arguments.field(data_option)->refuse("is empty");
  return arguments.text(data_option);
}

std::string read_store(const Arguments& arguments) {
  std::string url = arguments.text(store_option);
  if (arguments.has(store_option) && !url.starts_with("postgresql://") && !url.starts_with("postgres://")) {
    // The text is left out, since it may hold a password.
    arguments.field(store_option)->refuse("must be a URL such as postgresql://user@host/database");
  }
  return url;
}

CoordinatorOptions read_coordinator_options(const Arguments& arguments) {
  CoordinatorOptions options{.data = data_folder(arguments),
                             .store = read_store(arguments),
                             .san = arguments.values(san_option),
                             .tls_cert = arguments.text(tls_cert_option),
                             .tls_key = arguments.text(tls_key_option)};
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    throw Error(Fault::bad_input, "--tls-cert and --tls-key go together");
  }
  if (arguments.has(listen_option)) options.listen = net::parse_address(arguments.text(listen_option));
  if (const auto timeout = arguments.field(worker_timeout_option)) {
    options.worker_timeout = timeout->duration();
    if (options.worker_timeout < 100ms) timeout->refuse("must be at least 100ms");
  }
  if (const auto retain = arguments.field(retain_option)) {
    options.retain = retain->duration();
    if (options.retain == Duration{}) retain->refuse("must be more than 0, or no result could be read");
  }
  return options;
}

WorkerOptions read_worker_options(const Arguments& arguments) {
  WorkerOptions options;
  options.run_as = arguments.text(run_as_option);
  options.trace = arguments.text(trace_option);
  if (const auto name = arguments.field(name_option)) options.name = name->text(limits::name);
  if (const auto region = arguments.field(region_option)) options.region = region->text(limits::name);
  if (const auto slots = arguments.field(slots_option)) options.slots = slots->integer(1U, limits::slots);
  if (const auto grace = arguments.field(grace_option)) options.grace = grace->duration();
  if (const auto size = arguments.field(cache_size_option)) options.cache_size = size->size();
  if (const auto labels = arguments.field(label_option)) {
    labels->for_each_entry(
        [&](std::string_view name, const Field& value) { options.labels.emplace(name, value.word(limits::name)); });
  }
  if (const auto resources = arguments.field(resource_option)) {
    resources->for_each_entry([&](std::string_view name, const Field& value) {
      options.resources.emplace(name, value.integer<std::uint32_t>());
    });
  }
  return options;
}

int init(const Arguments& arguments, Console& console) {
  const Path data = data_folder(arguments);
  init_data_folder(data, arguments.values(san_option), read_store(arguments));
  console.note(fmt::format("{} holds ca.pem and the admin, worker, viewer and metrics tokens", data.string()));
  return 0;
}

int restore(const Arguments& arguments, Console& console) {
  const Path data = data_folder(arguments);
  restore_data_folder(arguments.operands[0], data);
  console.note(fmt::format("restored; start it with `dorami coordinator --data {}`", data.string()));
  return 0;
}

int copy_cluster(const Arguments& arguments, Console& console) {
  copy_store(arguments.operands[0], arguments.operands[1]);
  console.note("copied the cluster, with its tokens; start coordinators on the new store alone");
  return 0;
}

int coordinate(const Arguments& arguments, Console&) {
  net::Loop loop;
  loop.on_signals({SIGTERM, SIGINT}, [&](int) { loop.stop(); });
  const Coordinator coordinator(loop, read_coordinator_options(arguments));
  loop.run();
  log::info("stopping");
  return 0;
}

int work(const Arguments& arguments, Console&) {
  WorkerOptions options = read_worker_options(arguments);
  client::Access access = read_access(arguments, join_option);
  const std::string url = environment_variable(url_option.variable());
  if (!url.empty() && (access.urls.empty() || arguments.settings.at(&join_option).origin() == Setting::Origin::file)) {
    access.urls = url;
  }
  if (access.urls.empty()) throw Error(Fault::bad_input, "which coordinator? Pass --join URL, or set DORAMI_JOIN");
  if (access.token_file.empty() && access.token.empty()) {
    throw Error(Fault::bad_input,
                "no token: pass --token-file with a copy of the coordinator's worker.token, or set DORAMI_TOKEN");
  }
  options.join = net::parse_urls(access.urls);
  options.token = [access] { return client::given_token(access); };
  options.data = arguments.text(data_option);
  return run_worker(options);
}

std::vector<std::string> local_worker_flags(const Arguments& arguments, const Path& data, const std::string& url) {
  std::vector<std::string> flags{
      join_option.flag(), url, token_file_option.flag(), data / "worker.token", data_option.flag(), data / "worker"};
  for (const Option* option : worker_options() + log_options()) {
    for (const std::string& value : arguments.values(*option)) flags.insert(flags.end(), {option->flag(), value});
  }
  return flags;
}

void announce(const Path& data) {
  try {
    client::announce_data_folder(data);
  } catch (const Error& error) {
    log::warn("clients will need --data {}: {}", data.string(), error.what());
  }
}

void welcome(const Path& data, const std::string& url, Console& console) {
  console.out(fmt::format(R"(Dorami is up at {}, with its data in {}. Ctrl-C stops it.
In another terminal, try:

  dorami run -- uname -a
  seq 10 | dorami map -k -- echo task {{}}
  dorami workers

)",
                          url, data.string()));
  console.flush();
}

int up(const Arguments& arguments, Console& console) {
  const CoordinatorOptions options = read_coordinator_options(arguments);
  // Refuses a bad setting before anything has started.
  tasks::find_task_user(read_worker_options(arguments).run_as);
  net::Loop loop;
  std::optional<LocalWorker> worker;
  bool stopping = false;
  bool welcomed = false;
  int code = 0;
  const auto on_worker_exit = [&](int worker_code) {
    const bool could_not_start =
        worker_code == exit_code::bad_input || worker_code == exit_code::unreachable || (worker_code != 0 && !welcomed);
    if (could_not_start && !stopping) code = worker_code;
    if (could_not_start || stopping) return loop.stop();
    log::warn("the local worker has exited with code {}; the coordinator goes on without it", worker_code);
  };
  loop.on_signals({SIGTERM, SIGINT, SIGCHLD}, [&](int signal) {
    if (signal == SIGCHLD) {
      if (const auto worker_code = worker->reap()) on_worker_exit(*worker_code);
    } else if (std::exchange(stopping, true) || !worker->running()) {
      loop.stop();
    } else {
      log::info("stopping once the local worker has drained; a second signal stops at once");
      worker->signal(SIGTERM);
    }
  });
  const Coordinator coordinator(loop, options);
  worker.emplace(local_worker_flags(arguments, options.data, coordinator.url()),
                 options.store.empty() ? "" : "PGPASSWORD");
  announce(options.data);
  const TimePoint welcome_by = net::now() + longest_wait_for_join;
  net::Timer join_check(loop, [&] {
    if (stopping) return;
    if (net::now() < welcome_by && !worker_is_joined(options.data / "worker").value_or(false)) {
      return join_check.set(net::now() + join_check_interval);
    }
    welcomed = true;
    welcome(options.data, coordinator.url(), console);
  });
  join_check.set(net::now());
  loop.run();
  return code;
}

}  // namespace

CommandGroup server_commands() {
  const Options common = log_options() + Options{&config_option};
  return {
      "Start a cluster",
      {{"up", "", "Run a coordinator and one worker on this machine",
        R"(This user's other dorami commands find it with no options. Ctrl-C or SIGTERM drains the worker and then stops.
Jobs stay in the data folder, and go on at the next start.

Examples:
  dorami up
  dorami up --slots 16 --listen 0.0.0.0:7420     other machines may join)",
        coordinator_options() + worker_options() + common, logged<up>},
       {"coordinator", "", "Run a coordinator",
        R"(Its first start writes ca.pem and the token files to the data folder. A flag beats a variable, which beats --config.

Examples:
  dorami coordinator --data /var/lib/dorami --listen 0.0.0.0:7420 --san dorami.example.com
  DORAMI_STORE=postgresql://dorami@db.internal/dorami dorami coordinator     one of several; the others stand by
  dorami coordinator --config /etc/dorami/coordinator.yaml)",
        coordinator_options() + common, logged<coordinate>},
       {"worker", "", "Run a worker",
        R"(It dials out, so it needs no open port, and waits for a coordinator that is not up yet. SIGTERM drains it.
A flag beats a variable, which beats --config.

Examples:
  dorami worker --join https://dorami.example.com:7420 --token-file worker.token --region eu-west
  dorami worker --config /etc/dorami/worker.yaml --label disk=ssd --resource gpu=2)",
        Options{&join_option, &token_file_option, &data_option} + worker_options() + common, logged<work>},
       {"init", "", "Make a data folder with its CA and tokens, and start nothing",
        "What is already there is kept. It takes a coordinator's settings, so that one --config serves both, and uses\n"
        "--data, --store and --san.\n\n"
        "Examples:\n  dorami init --data /var/lib/dorami --san dorami.example.com",
        coordinator_options() + common, init},
       {"restore",
        "FILE",
        "Make a new data folder from a backup",
        "The cluster's tokens stay valid.\n\nExamples:\n  dorami restore dorami.backup --data /var/lib/dorami",
        {&data_option},
        restore},
       {"store copy",
        "FROM TO",
        "Move a stopped cluster between SQLite and PostgreSQL",
        "Each is a data folder or a postgresql:// URL, and TO must hold no cluster yet. The tokens stay valid.\n\n"
        "Examples:\n  dorami store copy /var/lib/dorami postgresql://dorami@db.internal/dorami",
        {},
        copy_cluster}}};
}

}  // namespace dorami::cli
