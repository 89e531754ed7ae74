#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "client/cli/observe_commands.hpp"
#include "common/insights.hpp"
#include "common/net/relay.hpp"

namespace dorami::cli {
namespace {

/// Every user of a machine can read a process's arguments, so the browser is given a private file that leads on.
Path write_doorway(const std::string& link) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(state_folder(), reported_by_the_write);
  Path file = state_folder() / "open-page.html";
  replace_file(file, fmt::format(R"(<!doctype html><meta http-equiv="refresh" content="0;url={}">)", link), 0600);
  return file;
}

void start_browser(const std::string& link, Console& console) {
  std::string program = environment_variable("BROWSER");
  if (program.empty()) program = "xdg-open";
  std::string file = write_doorway(link).string();
  const std::array<char*, 3> words{program.data(), file.data(), nullptr};
  // The browser outlives this command: it must neither hold its output open nor get its Ctrl-C.
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
  }
  posix_spawnattr_t attributes{};
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const int failure = posix_spawnp(nullptr, program.c_str(), &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0)
    console.note(fmt::format("can't start {}: {}; open the link yourself", program, std::strerror(failure)));
}

}  // namespace

int open_web_page(const Arguments& arguments, Console& console) {
  const auto port = arguments.field(relay_port_option);
  const std::uint16_t relay_port = port ? port->integer<std::uint16_t>() : 0;
  client::Api api = connect(arguments, console);
  const std::string job = arguments.operands.empty() ? "" : "&job=" + to_string(find_job(api, arguments.operands[0]));
  const std::string ticket = from_json<Ticket>(api.call("POST", "/v1/tickets")).ticket;
  const auto show = [&](const net::Address& address) {
    const std::string link = fmt::format("http://{}/#ticket={}{}", address.text(), net::url_encode(ticket), job);
    console.line(link);
    console.flush();
    if (!arguments.has(no_browser_option)) start_browser(link, console);
  };
  std::vector<net::Url> urls = api.urls();
  // A URL that was given may be a tunnel or a container's port, behind which plain HTTP is refused.
  if (!port && (!urls[0].tls || (api.access().urls.empty() && urls[0].address.is_loopback()))) {
    show(urls[0].address);
    return 0;
  }
  net::Loop loop;
  const net::Relay relay(loop, relay_port, std::move(urls), api.token().fingerprint);
  loop.on_signals({SIGINT, SIGTERM}, [&](int) { loop.stop(); });
  show({"127.0.0.1", relay.port()});
  console.note("carrying the page to the coordinator over TLS; Ctrl-C ends that");
  loop.run();
  return 0;
}

}  // namespace dorami::cli
