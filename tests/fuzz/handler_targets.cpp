#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/text.hpp"
#include "fuzz.hpp"
#include "worker/tasks/handler_lines.hpp"

namespace dorami::fuzz {
namespace {

DORAMI_FUZZ(handler_line) {
  using tasks::HandlerLine;
  const HandlerLine line(bytes);
  invariant(json::is_json_line(line.value), "a line's value is JSON by itself");
  if (line.kind == HandlerLine::Kind::ready) {
    const HandlerLine::Greeting greeting = line.greeting();
    invariant(std::uint64_t{greeting.at_once} + greeting.ahead <= limits::handler_tasks, "a handler's room is bounded");
  } else if (line.kind == HandlerLine::Kind::spawn) {
    for (const std::string& input : line.spawned()) {
      invariant(input.find('\0') == std::string::npos, "a stored input holds no NUL");
      invariant(!input.starts_with(json_tag) || json::is_json_line(input.substr(1)), "a tagged input is JSON");
    }
  } else if (line.kind == HandlerLine::Kind::progress) {
    invariant(line.progress(Fence{1}).fence == Fence{1}, "progress keeps its fence");
  } else if (line.kind == HandlerLine::Kind::error) {
    invariant(is_utf8(line.error()), "an error is cut between characters");
    invariant(line.retry_after().value_or(0s) <= limits::retry_after, "a wait is bounded");
  } else {
    tasks::log_text(line.value);
  }
}

}  // namespace
}  // namespace dorami::fuzz
