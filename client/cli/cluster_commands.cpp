#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "client/cli/connection.hpp"
#include "client/cli/interrupt.hpp"
#include "common/digest.hpp"
#include "worker/link/worker.hpp"

namespace dorami::cli {
namespace {

constexpr Option drain_grace_option{"grace", "TIME", "How long its tasks may run on (default: the worker's own)"};
constexpr Option overlap_option{"overlap", "TIME", "How long the old token still works (default 1h)"};
constexpr Option ready_option{"ready", "", "Also require that it takes new jobs"};

std::string with_duration(const std::string& route, const Arguments& arguments, const Option& option) {
  const auto span = arguments.field(option);
  return span ? client::with_query(route, option.name, format_duration(span->duration())) : route;
}

template <class Map>
std::string pairs(const Map& entries) {
  std::string text;
  for (const auto& [name, value] : entries) text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
  return text.empty() ? "-" : text;
}

int list_workers(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  std::vector<std::vector<std::string>> rows{
      {"NAME", "REGION", "STATE", "SLOTS", "RUNNING", "QUEUED", "RTT", "LABELS", "RESOURCES", "NOTE"}};
  for_each_page<WorkerList>(api, "/v1/workers", [&](const WorkerList& page) {
    for (const WorkerStatus& worker : page.items) {
      if (arguments.has(json_option)) console.line(to_json(worker));
      rows.push_back({worker.name, worker.region, std::string(name_of(worker.state)), std::to_string(worker.slots),
                      std::to_string(worker.running), std::to_string(worker.queued),
                      worker.rtt_ms ? fmt::format("{:.1f} ms", *worker.rtt_ms) : "-", pairs(worker.labels),
                      pairs(worker.resources), worker.reason.value_or("")});
    }
    return true;
  });
  if (!arguments.has(json_option)) console.table(rows);
  return 0;
}

int drain(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  for (const std::string& name : arguments.operands) {
    api.call("POST",
             with_duration(fmt::format("/v1/workers/{}/drain", net::url_encode(name)), arguments, drain_grace_option));
    console.note(fmt::format("worker {} is draining, and exits when it is done", name));
  }
  return 0;
}

void download_backup(client::Api& api, const Path& draft) {
  Fd file;
  const auto write = [&](std::string_view bytes) { write_all(file.get(), bytes, draft); };
  // Each try gets another snapshot, so it starts the file afresh.
  api.call([&] {
    file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    return net::Call{.target = "/v1/backup", .timeout = 10min, .sink = write};
  });
  if (fsync(file.get()) != 0) throw system_error("can't write " + draft.string());
}

int backup(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  // The first request is given little time, and a large store is slow to copy.
  api.call("GET", "/healthz");
  const Path file = arguments.operands[0];
  if (file == "-") {
    bool started = false;
    const auto write = [&](std::string_view bytes) {
      started = true;
      console.out(bytes);
    };
    api.call([&] {
      if (started) throw Error(Fault::internal, "the connection broke, and what was written is not a whole backup");
      return net::Call{.target = "/v1/backup", .timeout = 10min, .sink = write};
    });
    return 0;
  }
  if (exists(file) && !is_regular_file(file)) {
    throw Error(Fault::bad_input, file.string() + " is not a regular file; name one, or - for standard output");
  }
  const Path draft = fmt::format("{}.{}.part", file.string(), random_hex(4));
  const OnInterrupt interrupt([&] { unlink(draft.c_str()); });
  try {
    download_backup(api, draft);
    if (std::rename(draft.c_str(), file.c_str()) != 0) throw system_error("can't write " + file.string());
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  console.note(fmt::format("wrote {} ({}). It holds the cluster's keys and tokens, so keep it private", file.string(),
                           format_size(file_size(file))));
  return 0;
}

int rotate_token(const Arguments& arguments, Console& console) {
  const std::string& role = arguments.operands[0];
  if (net::Role known{}; !boost::describe::enum_from_string(role.c_str(), known)) {
    throw Error(Fault::bad_input, fmt::format("'{}' is not a role; they are admin, worker, viewer and metrics", role));
  }
  const std::string route = with_duration(fmt::format("/v1/tokens/{}/rotate", role), arguments, overlap_option);
  client::Api api = connect(arguments, console);
  const auto rotated = from_json<RotatedToken>(api.call("POST", route));
  console.line(arguments.has(json_option) ? to_json(rotated) : rotated.token);
  return 0;
}

int check_health(const Arguments& arguments, Console& console) {
  client::Access access = read_access(arguments);
  access.anonymous = true;
  client::Api api(access);
  api.patience() = {.first_contact = {}, .outage = {}};
  const bool url_is_flag =
      arguments.has(url_option) && arguments.settings.at(&url_option).origin() == Setting::Origin::flag;
  const auto joined = url_is_flag || access.data.empty() ? std::nullopt : worker_is_joined(access.data);
  try {
    if (!joined.has_value()) {
      api.call("GET", arguments.has(ready_option) ? "/readyz" : "/healthz");
    } else if (!joined.value()) {
      throw Error(Fault::unavailable,
                  fmt::format("no worker with its data in {} is joined to a coordinator", access.data.string()));
    }
  } catch (const Error& error) {
    // Docker gives meaning to 0 and 1 alone.
    console.note(error.what());
    return exit_code::failed;
  }
  console.line("ok");
  return 0;
}

int print_completion(const Arguments& arguments, Console& console) {
  console.out(completion_script(arguments.operands[0], all_commands()));
  return 0;
}

}  // namespace

CommandGroup cluster_commands() {
  const Options listing = Options{&json_option} + connection_options();
  return {"Look after a cluster",
          {{"workers", "", "List the workers, with their load and round-trip time",
            "Examples:\n  dorami workers\n  dorami workers --json | jq -r 'select(.state == \"ready\").name'", listing,
            list_workers},
           {"drain", "WORKER...", "Let a worker finish or hand over its tasks, and exit",
            "Tasks that outlast the grace period move to other workers, and spend no retry.\n\n"
            "Examples:\n  dorami drain build-7 --grace 5m",
            Options{&drain_grace_option} + connection_options(), drain},
           {"backup", "FILE", "Copy a running coordinator's store to a file",
            "The copy holds the cluster's keys and tokens. `dorami restore` makes a data folder of it.\n\n"
            "Examples:\n  dorami backup dorami.backup\n  dorami backup - | gzip > dorami.backup.gz",
            connection_options(), backup},
           {"token rotate", "admin|worker|viewer|metrics", "Replace a token, and print the new one",
            "The coordinator rewrites its own token file. A worker reads its file again each time that it connects.\n\n"
            "Examples:\n  dorami token rotate worker --overlap 24h\n  dorami token rotate viewer --overlap 0s",
            Options{&overlap_option} + listing, rotate_token},
           {"health",
            "",
            "Exit with 0 if the coordinator answers, and 1 if not",
            "It needs no token, so it suits a container's health check. With a worker's folder as --data, it tells\n"
            "whether that worker is joined to a coordinator.\n\n"
            "Examples:\n  dorami health\n  dorami health --ready --url http://127.0.0.1:7420",
            {&ready_option, &url_option, &local_data_option},
            check_health},
           {"completion",
            "bash|zsh|fish",
            "Print a shell's completion script",
            "Examples:\n  source <(dorami completion bash)\n  dorami completion zsh > \"${fpath[1]}/_dorami\"\n"
            "  dorami completion fish > ~/.config/fish/completions/dorami.fish",
            {},
            print_completion}}};
}

}  // namespace dorami::cli
