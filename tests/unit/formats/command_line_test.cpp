#include "common/command_line.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "common/error.hpp"
#include "common/files.hpp"
#include "tests/support/matchers.hpp"

using namespace dorami;
using Words = std::vector<std::string>;

namespace {

StepSpec mapping(Words run) { return {.run = std::move(run), .inputs = InputSlice{0, 1}}; }

StepSpec shell(const std::string& line) {
  StepSpec step = mapping({line});
  step.shell = true;
  return step;
}

/// What a real shell prints for the line, on both streams.
std::string through_shell(const std::string& line, const std::string& input) {
  check_command(shell(line));
  Words words = command_line(shell(line), 0, input);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const Fd reader(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&actions, ends[1], fd);
  pid_t pid = 0;
  REQUIRE(posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string printed = read_up_to(reader.get(), MiB, "the shell");
  waitpid(pid, nullptr, 0);
  return printed;
}

}  // namespace

TEST_CASE("placeholders mean what they do in GNU parallel") {
  const StepSpec step = mapping({"x", "{}", "{.}", "{/}", "{//}", "{/.}", "{#}"});
  CHECK(command_line(step, 4, "a/b.tar.gz") == Words{"x", "a/b.tar.gz", "a/b.tar", "b.tar.gz", "a", "b.tar", "5"});
  CHECK(command_line(step, 0, "plain") == Words{"x", "plain", "plain", "plain", ".", "plain", "1"});
  CHECK(command_line(step, 0, "a.d/b") == Words{"x", "a.d/b", "a.d/b", "b", "a.d", "b", "1"});
  CHECK(command_line(step, 0, "/b.c") == Words{"x", "/b.c", "/b", "b.c", "/", "b", "1"});
}

TEST_CASE("the input is appended only when no placeholder appears") {
  CHECK(command_line(mapping({"awk", "{print $1}", "${#}"}), 0, "f") == Words{"awk", "{print $1}", "${#}", "f"});
  CHECK(command_line(mapping({"echo"}), 0, "") == Words{"echo", ""});
  CHECK(command_line(mapping({"echo", "{#}"}), 0, "f") == Words{"echo", "1"});
}

TEST_CASE("an input is never substituted again") {
  CHECK(command_line(mapping({"echo", "{{}}-{#}"}), 0, "{#}{}") == Words{"echo", "{{#}{}}-1"});
}

TEST_CASE("a step with no inputs substitutes nothing") {
  const StepSpec step{.run = {"sh", "-c", "find . -exec ls {} +"}};
  check_command(step);
  CHECK(command_line(step, 0, "") == step.run);
}

TEST_CASE("{lo} and {hi} need a range") {
  const StepSpec step{.run = {"copy", "{lo}", "{hi}", "{}"}, .range = Range{1, 25, 10}};
  CHECK(command_line(step, 2, "") == Words{"copy", "21", "25", "21..25"});
  CHECK_THROWS_WITH(check_command(mapping({"copy", "{lo}"})), "{lo} needs a range");
}

TEST_CASE("a shell line takes an input as data wherever the placeholder stands") {
  const std::string input = GENERATE("two  words", "$(echo no)", "`echo no`", "it's", "say \"hi\"", "/*", "a;b&c|d",
                                     "back\\slash", "", "-n", "{#}", "\xff\xfe", "two\nlines");
  const std::string line = GENERATE(
      R"(printf '<%s>' {})", R"(printf '<%s>' "{}")", R"(printf '<%s>' '{}')", R"(printf '<%s>')", "printf '<%s>'\n",
      R"(printf %s '<{}'">")", R"x(printf '<%s>' "$(printf %s '{}')")x", R"(printf '<%s>' "`printf %s {}`")",
      R"(f() { printf '<%s>' {}; }; set -- other; f more)", "# it's a comment\nprintf '<%s>' {}",
      R"(: "it's" \'; printf '<%s>' {})", "printf %s \"$(cat <<END\n<{}>\nEND\n)\"",
      ": <<'END'\nit's\nEND\nprintf '<%s>' {}", R"(case {} in *) printf '<%s>' '{}' ;; esac)");
  CAPTURE(line);
  CHECK(through_shell(line, input) == "<" + input + ">");
}

TEST_CASE("a shell line keeps the shell's own braces") {
  CHECK(through_shell("lo=7; echo ${lo} ${#} {/.} ${}", "a/b.c") == "7 0 b $a/b.c\n");
}

TEST_CASE("shell arithmetic takes numbers alone") {
  CHECK(through_shell("echo $(( ({} + 1) * 2 )) {}", "20") == "42 20\n");
  CHECK(through_shell("echo $(( {} ))", "x=1").starts_with("dorami: "));
}

TEST_CASE("an input can't become a script") {
  for (const Words& run : std::vector<Words>{{"sh", "-c", "echo {}"},
                                             {"/bin/bash", "-lc", "echo {.}"},
                                             {"env", "A=1", "sh", "-c", "echo {}"},
                                             {"timeout", "5", "bash", "-eo", "pipefail", "-c", "--", "cat {}"},
                                             {"bash", "--norc", "-c", "-x", "{}"},
                                             {"sh", "-c"}}) {
    CAPTURE(run);
    CHECK_THROWS_WITH(check_command(mapping(run)), Says("--shell") && Says("\"$1\""));
  }
  for (const char* line : {"cd /; sh -c 'echo {}'", "echo hi;", "cat <<'END'\n{}\nEND"}) {
    CAPTURE(line);
    CHECK_THROWS_AS(check_command(shell(line)), Error);
  }
  CHECK_NOTHROW(check_command(mapping({"sh", "-c", "echo \"$1\" ${#}", "sh", "{}"})));
  CHECK_NOTHROW(check_command(mapping({"sh", "script.sh", "-c", "{}"})));
  CHECK_NOTHROW(check_command(mapping({"gzip", "-c", "{}"})));
}
