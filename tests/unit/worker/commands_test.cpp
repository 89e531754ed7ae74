#include <fmt/core.h>

#include <future>

#include "tests/unit/worker/fixtures.hpp"
#include "worker/tasks/command_runner.hpp"
#include "worker/tasks/task_client.hpp"
#include "worker/tasks/task_socket.hpp"

namespace dorami::tasks {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::EndsWith;

struct Record {
  std::string output;
  std::string log;
  std::optional<exec::Exit> exit;
};

/// A runner with real processes, in a data folder whose path is too long for a socket address.
class Commands {
 public:
  explicit Commands(const std::optional<User>& user = {})
      : scratch(long_folder(temp.path()), user),
        guardian(user),
        keepers(loop, guardian),
        runner(keepers, {"w1", "eu", scratch.socket(), scratch.programs()}, emitter()),
        socket(loop, scratch.socket(), user, 8, std::bind_front(&CommandRunner::relay, &runner)) {}

  Fence start(StepSpec step) {
    const Fence fence{records.size() + 1};
    records[fence];
    step.name = "main";
    runner.start({fence, {JobId{35}}, 2, std::make_shared<StepSpec>(std::move(step))}, scratch.jobs());
    return fence;
  }
  Fence shell(const std::string& script) { return start({.run = {"sh", "-c", script}}); }
  const Record& finish(Fence fence) {
    run_until(loop, [&] { return records[fence].exit.has_value(); });
    return records[fence];
  }
  const Record& run(StepSpec step) { return finish(start(std::move(step))); }
  std::string first_line(Fence fence) {
    run_until(loop, [&] { return records[fence].output.find('\n') != std::string::npos; });
    return records[fence].output.substr(0, records[fence].output.find('\n'));
  }

  TempFolder temp{"test"};
  Scratch scratch;
  Guardian guardian;
  net::Loop loop;
  Keepers keepers;
  CommandRunner runner;
  TaskSocket socket;
  std::map<Fence, Record> records;
  std::function<void(const exec::Event&)> on_call;

 private:
  static Path long_folder(const Path& parent) {
    Path folder = parent / std::string(120, 'd');
    fs::create_directory(folder);
    return folder;
  }

  Emit emitter() {
    return [this](const exec::Event& event) {
      if (const auto* wrote = std::get_if<exec::Wrote>(&event)) {
        (wrote->stream == Stream::output ? records[wrote->fence].output : records[wrote->fence].log) += wrote->bytes;
      } else if (const auto* ended = std::get_if<exec::Ended>(&event)) {
        records[ended->fence].exit = ended->exit;
      } else {
        on_call(event);
      }
    };
  }
};

}  // namespace

TEST_CASE("a command's arguments, streams and exit code come through unchanged") {
  Commands commands;
  CHECK(commands.run({.run = {"printf", "[%s]", "a b", "", "$(x)", "'"}}).output == "[a b][][$(x)][']");
  const Record& record = commands.finish(commands.shell("cat; head -c 3000000 /dev/zero; echo oops >&2; exit 3"));
  CHECK((record.output == std::string(3'000'000, '\0')));
  CHECK(record.log == "oops\n");
  CHECK(record.exit->ending == Ending::exited);
  CHECK(record.exit->code == 3);
}

TEST_CASE("a task gets its own variables, group and signals, and nothing of the worker's settings") {
  setenv("DORAMI_TOKEN", "secret", 1);
  setenv("INHERITED", "yes", 1);
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  Commands commands;
  std::signal(SIGPIPE, previous);
  unsetenv("DORAMI_TOKEN");
  const std::string script =
      "echo $DORAMI_JOB $DORAMI_STEP $DORAMI_TASK $DORAMI_ATTEMPT $DORAMI_FENCE $DORAMI_WORKER $DORAMI_REGION "
      "$INHERITED $OWN [$DORAMI_TOKEN]";
  CHECK(commands.run({.run = {"sh", "-c", script}, .env = {{"OWN", "1"}}}).output == "z main 0 2 1 w1 eu yes 1 []\n");
  CHECK(commands.run({.run = {"grep", "-cE", "^Sig(Blk|Ign):.0+$", "/proc/self/status"}}).output == "2\n");
  CHECK(commands.run({.run = {"ls", "/proc/self/fd"}}).output == "0\n1\n2\n3\n");
  CHECK(commands.finish(commands.shell("test $(cut -d' ' -f5 /proc/$$/stat) = $$")).exit->code == 0);
  CHECK_THAT(commands.finish(commands.shell("command -v dorami")).output, EndsWith("/bin/dorami\n"));
}

TEST_CASE("a program is found by the task's own PATH and cwd, and a failure to start says why") {
  Commands commands;
  const Path tools = commands.scratch.jobs() / "sub/tools";
  fs::create_directories(tools);
  replace_file(tools / "hello", "#!/bin/sh\necho hello\n", 0755);
  replace_file(tools / "plain", "text", 0644);
  replace_file(tools / "crlf", "#!/bin/sh\r\n", 0755);
  CHECK(commands.run({.run = {"hello"}, .env = {{"PATH", "tools"}}, .cwd = "sub"}).output == "hello\n");

  const auto failure = [&](StepSpec step) {
    const exec::Exit exit = *commands.run(std::move(step)).exit;
    return fmt::format("{} {} {}", name_of(exit.ending), exit.code, exit.error);
  };
  CHECK(failure({.run = {"hello"}}) == "not_started 127 hello: command not found");
#ifndef __SANITIZE_THREAD__  // TSan turns vfork into fork, so the child can't say why its exec failed.
  CHECK(failure({.run = {"./hello"}}) == "not_started 127 can't run ./hello: not found");
  CHECK(failure({.run = {"sub/tools/plain"}}) == "not_started 126 can't run sub/tools/plain: Permission denied");
  CHECK_THAT(failure({.run = {"sub/tools/crlf"}}), EndsWith("CRLF line ending)"));
#endif
  CHECK(failure({.run = {"true"}, .cwd = "no"}) == "not_started 126 can't enter the cwd no: No such file or directory");
  CHECK(failure({.run = {"sh", "-c", "kill -USR1 $$"}}) == "signalled 138 killed by signal 10 (SIGUSR1)");
}

TEST_CASE("a stray dies with its own attempt, and with no other") {
  Commands commands;
  const Fence lasting = commands.shell(leave_stray + "sleep 600");
  const pid_t lasting_stray = std::stoi(commands.first_line(lasting));
  const Record& brief = commands.finish(commands.shell(leave_stray));
  CHECK(brief.exit->code == 0);
  CHECK_FALSE(alive(std::stoi(brief.output)));
  CHECK(alive(lasting_stray));

  commands.runner.stop(lasting, SIGKILL);
  CHECK(commands.finish(lasting).exit->code == 137);
  CHECK_FALSE(alive(lasting_stray));
}

TEST_CASE("after SIGTERM a child may finish its trap, though the shell above it has died") {
  Commands commands;
  const Fence fence =
      commands.shell("sh -c 'trap \"sleep 0.4; echo saved; exit\" TERM; echo up; while :; do sleep 0.05; done'; true");
  commands.first_line(fence);
  commands.runner.stop(fence, SIGTERM);
  CHECK(commands.finish(fence).output == "up\nsaved\n");
}

TEST_CASE("a keeper that is killed takes its own attempt along, and no other") {
  Commands commands;
  const Fence other = commands.shell("echo $$; exec sleep 600");
  const pid_t survivor = std::stoi(commands.first_line(other));
  const Fence fence = commands.shell("echo $PPID $(" + leave_stray + "); sleep 600");
  const std::string pids = commands.first_line(fence);
  kill(std::stoi(pids), SIGKILL);
  CHECK(commands.finish(fence).exit->ending == Ending::lost);
  CHECK_FALSE(alive(std::stoi(pids.substr(pids.find(' ')))));
  CHECK(alive(survivor));
  CHECK(commands.run({.run = {"true"}}).exit->code == 0);
}

TEST_CASE("a task calls its worker with its attempt's secret") {
  Commands commands;
  std::string saved;
  commands.on_call = [&](const exec::Event& event) {
    if (const auto* save = std::get_if<exec::SaveCheckpoint>(&event)) {
      saved = save->bytes;
      commands.socket.answer({save->call});
    } else {
      commands.socket.answer({std::get<exec::LoadCheckpoint>(event).call, std::nullopt, saved});
    }
  };
  const auto as_task = [&](const std::function<std::string()>& call) {
    auto result = std::async(std::launch::async, call);
    run_until(commands.loop, [&] { return result.wait_for(0s) == std::future_status::ready; });
    return result.get();
  };
  unsetenv(socket_variable);
  CHECK_FALSE(in_task::inside_task());
  CHECK_THROWS_AS(in_task::load_checkpoint(), Error);

  const std::string secret = commands.first_line(commands.shell("echo $DORAMI_TASK_SECRET; sleep 600"));
  setenv(socket_variable, commands.scratch.socket().c_str(), 1);
  setenv(fence_variable, "1", 1);
  setenv(secret_variable, secret.c_str(), 1);
  const std::string largest(limits::checkpoint, 'c');
  const std::string loaded = as_task([&] {
    in_task::save_checkpoint(largest);
    return in_task::load_checkpoint();
  });
  CHECK((loaded == largest));
  setenv(secret_variable, "wrong", 1);
  CHECK_THROWS_AS(as_task(in_task::load_checkpoint), Error);
  unsetenv(socket_variable);
}

TEST_CASE("tasks can run as another user, who can't read the worker's files") {
  CHECK_THROWS_WITH(find_task_user("no-such-user"), EndsWith("no user no-such-user"));
  if (geteuid() != 0) {
    CHECK_THROWS_WITH(find_task_user("root"), EndsWith("started as root"));
    return;
  }
  const std::optional<User> user = find_task_user("nobody");
  Commands commands(user);
  replace_file(commands.temp.path() / "token", "secret", 0600);
  CHECK(commands.finish(commands.shell("echo $(id -un) $(id -G) $HOME >/dev/stdout")).output ==
        fmt::format("nobody {} {}\n", user->gid, user->home));
  CHECK(commands.finish(commands.shell("test -x $(command -v dorami) -a -w $DORAMI_TASK_SOCKET")).exit->code == 0);
  CHECK(commands.run({.run = {"cat", commands.temp.path() / "token"}}).exit->code == 1);
  CHECK(commands.finish(commands.shell("cat /proc/$PPID/environ")).exit->code == 1);
}

}  // namespace dorami::tasks
