#include "worker/tasks/handler_lines.hpp"

#include "common/inputs.hpp"
#include "tests/support/catch.hpp"

namespace dorami::tasks {
namespace {

std::string task_line(StepSpec step, std::string input, TaskIndex index = 0) {
  std::string line;
  append_task_line(
      line, 7,
      {.task = {.index = index}, .step = std::make_shared<StepSpec>(std::move(step)), .input = std::move(input)},
      false);
  return line;
}

std::string with_input(const std::string& member) { return R"({"id":7,)" + member + ",\"attempt\":1}\n"; }

}  // namespace

TEST_CASE("each kind of input has its form in a task's line") {
  const StepSpec listed{.inputs = InputSlice{0, 1}};
  CHECK(task_line(listed, "a\"\n") == with_input(R"("input":"a\"\n")"));
  CHECK(task_line(listed, tag_json(R"({"a": 1.50})")) == with_input(R"("input":{"a": 1.50})"));
  CHECK(task_line(listed, "\xff") == with_input(R"("input_base64":"/w==")"));
  CHECK(task_line({.range = Range{1, 100, 10}}, "", 1) == with_input(R"("input":"11..20")"));
  CHECK(task_line({}, "") == with_input(R"("input":null)"));
  CHECK(task_line({}, "spawned", 1) == with_input(R"("input":"spawned")"));
}

TEST_CASE("a handler's output is kept as it was written, whatever else is in its line") {
  const HandlerLine line(" {\"more\": {\"id\": 1}, \"output\": [1.50, \"}\"], \"error\": null, \"id\": 7}\r");
  CHECK(line.kind == HandlerLine::Kind::output);
  CHECK(line.id == 7);
  CHECK(line.value == R"([1.50, "}"])");
  CHECK(HandlerLine(R"({"id":7,"error":"x","retry_after":1.5})").retry_after() == 1500ms);
  CHECK(HandlerLine(R"({"id":7,"error":"x","retry_after":1e300})").retry_after() == limits::retry_after);
  CHECK(HandlerLine(R"({"ready":2,"ahead":100000})").greeting().ahead == limits::handler_tasks - 2);
}

TEST_CASE("a line outside the protocol is refused") {
  for (const char* line :
       {"", "hello", "[1]", "{}", R"({"id":7})", R"({"id":"7","output":1})", R"({"id":-1,"output":1})",
        R"({"output":1})", R"({"id":7,"output":1,"error":"x"})", R"({"id":7,"output":NaN})",
        "{\"id\":7,\"output\":\"\xff\"}", R"({"id":7,"output":1}{"id":8,"output":1})"}) {
    CAPTURE(line);
    CHECK_THROWS_AS(HandlerLine(line), Error);
  }
  for (const char* line : {R"({"ready":0})", R"({"ready":4097})", R"({"ready":true})", R"({"id":1,"output":1})"}) {
    CAPTURE(line);
    CHECK_THROWS_AS(HandlerLine(line).greeting(), Error);
  }
  CHECK_THROWS_AS(HandlerLine(R"({"id":7,"spawn":"x"})").spawned(), Error);
  CHECK_THROWS_AS(HandlerLine(R"({"id":7,"progress":[1]})").progress({}), Error);
  CHECK_THROWS_AS(HandlerLine(R"({"id":7,"error":"x","retry_after":"soon"})").retry_after(), Error);
}

}  // namespace dorami::tasks
