#include "worker/tasks/handler_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/text.hpp"

namespace dorami::tasks {
namespace {

constexpr std::array trace_context{std::pair("TRACEPARENT", "traceparent"), std::pair("TRACESTATE", "tracestate")};

using Kind = HandlerLine::Kind;

constexpr std::size_t longest_quote = 200;
constexpr std::size_t longest_error = 2 * KiB;

std::optional<Kind> kind_of(std::string_view key) {
  constexpr auto kinds = std::to_array<std::pair<std::string_view, Kind>>({{"output", Kind::output},
                                                                           {"error", Kind::error},
                                                                           {"cancelled", Kind::cancelled},
                                                                           {"checkpoint", Kind::checkpoint},
                                                                           {"spawn", Kind::spawn},
                                                                           {"progress", Kind::progress},
                                                                           {"log", Kind::log},
                                                                           {"input_of", Kind::input_of},
                                                                           {"ready", Kind::ready}});
  const auto found = std::ranges::find(kinds, key, &std::pair<std::string_view, Kind>::first);
  return found == kinds.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string_view> elements_of(std::string_view array) {
  std::vector<std::string_view> elements;
  json::Cursor cursor(array);
  for (bool more = cursor.take('[') && cursor.peek() != ']'; more; more = cursor.take(',')) {
    elements.push_back(cursor.value());
  }
  return elements;
}

void append_number(std::string& out, std::uint64_t number) {
  std::array<char, 20> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void open_line(std::string& out, std::uint64_t id) {
  out += R"({"id":)";
  append_number(out, id);
}

void append_input(std::string& out, const exec::Start& start) {
  const StepSpec& step = *start.step;
  const std::string_view input = start.input;
  const bool is_stored = step.inputs || start.task.index >= step.task_count();
  if (!is_stored && step.range) {
    json::append_quoted(out += R"(,"input":)", input_of(*step.range, start.task.index));
  } else if (!is_stored) {
    out += R"(,"input":null)";
  } else if (input.starts_with(json_tag)) {
    out.append(R"(,"input":)").append(input.substr(1));
  } else if (is_utf8(input)) {
    json::append_quoted(out += R"(,"input":)", input);
  } else {
    json::append_quoted(out += R"(,"input_base64":)", to_base64(input));
  }
}

}  // namespace

HandlerLine::HandlerLine(std::string_view line) : text(line) {
  if (json::Cursor(line).peek() != '{' || !json::is_json_line(line)) {
    throw complaint("wrote a line that is no JSON object");
  }
  std::optional<std::uint64_t> given_id;
  int kinds = 0;
  json::for_each_member(line, [&](std::string_view quoted, std::string_view member) {
    const std::string_view key = quoted.substr(1, quoted.size() - 2);
    if (key == "id") {
      given_id = parse_integer<std::uint64_t>(member);
    } else if (const auto found = kind_of(key)) {
      // A struct that is written whole has these beside its output.
      if ((found == Kind::error && member == "null") || (found == Kind::cancelled && member != "true")) return;
      ++kinds;
      kind = *found;
      value = member;
    } else if (member != "null") {
      if (key == "step") step = member;
      if (key == "details") details = member;
    }
  });
  if (kinds == 0) throw complaint("wrote a line with no key of the protocol");
  if (kinds > 1) throw complaint("said two things in a line");
  if (!given_id && kind != Kind::ready) throw complaint(R"(wrote a line with no whole number for "id")");
  id = given_id.value_or(0);
}

HandlerLine::Greeting HandlerLine::greeting() const {
  if (kind != Kind::ready) throw complaint(R"(did not begin with {"ready": N})");
  const auto at_once = parse_integer<std::uint32_t>(value);
  const auto ahead = parse_integer<std::uint32_t>(json::member(text, "ahead").value_or("0"));
  if (!at_once || at_once < 1U || at_once > limits::handler_tasks) {
    throw complaint(fmt::format(R"(must give "ready" a whole number from 1 to {})", limits::handler_tasks));
  }
  if (!ahead) throw complaint(R"(must give "ahead" a whole number)");
  return {*at_once, std::min(*ahead, limits::handler_tasks - *at_once), details == "true"};
}

std::vector<std::string> HandlerLine::spawned() const {
  if (!value.starts_with('[')) throw complaint(R"(must give "spawn" an array)");
  std::vector<std::string> inputs;
  for (const std::string_view element : elements_of(value)) inputs.push_back(tag_json(element));
  return inputs;
}

wire::Progress HandlerLine::progress(Fence fence) const {
  if (const std::vector<std::string_view> pair = elements_of(value); pair.size() == 2) {
    const auto done = parse_integer<std::uint64_t>(pair[0]);
    const auto total = parse_integer<std::uint64_t>(pair[1]);
    if (done && total) return {fence, *done, *total};
  }
  throw complaint(R"(must give "progress" two whole numbers)");
}

std::string HandlerLine::error() const {
  std::string why = json::text_of(value);
  std::size_t size = std::min(why.size(), longest_error);
  while (size < why.size() && (why[size] & 0xc0) == 0x80) --size;
  why.resize(size);
  return why.empty() ? "the handler answered with an error" : why;
}

std::optional<Duration> HandlerLine::retry_after() const {
  const auto given = json::member(text, "retry_after");
  if (!given || given == "null") return std::nullopt;
  double wait = -1;
  std::from_chars(given->data(), given->data() + given->size(), wait);
  if (wait < 0) throw complaint(R"(must give "retry_after" a number of seconds)");
  return scaled(1s, std::min(wait, seconds(limits::retry_after)));
}

Error HandlerLine::complaint(std::string_view what) const {
  return {Fault::bad_input,
          fmt::format("{}: {}{}", what, text.empty() ? "(empty)" : printable(text.substr(0, longest_quote)),
                      text.size() > longest_quote ? "…" : "")};
}

std::string log_text(std::string_view json) {
  std::string text = json::text_of(json);
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

StringMap without_trace_context(StringMap environment) {
  for (const auto& [variable, key] : trace_context) environment.erase(variable);
  return environment;
}

void append_task_line(std::string& out, std::uint64_t id, const exec::Start& start, bool details) {
  open_line(out, id);
  append_input(out, start);
  append_number(out += R"(,"attempt":)", start.attempt);
  if (!start.checkpoint.empty()) out.append(R"(,"checkpoint":)").append(start.checkpoint);
  if (details) {
    json::append_quoted(out += R"(,"job":)", to_string(start.task.job));
    json::append_quoted(out += R"(,"step":)", start.step->name);
    append_number(out += R"(,"index":)", start.task.index);
    // In a string, since it is too large for the numbers of JavaScript and jq.
    append_number(out += R"(,"fence":")", number(start.fence));
    append_number(out += R"(","depth":)", start.depth);
    for (const auto& [variable, key] : trace_context) {
      if (const auto value = start.step->env.find(variable); value != start.step->env.end()) {
        json::append_quoted(out.append(",\"").append(key).append("\":"), value->second);
      }
    }
  }
  out += "}\n";
}

void append_flag_line(std::string& out, std::uint64_t id, std::string_view key) {
  open_line(out, id);
  out.append(",\"").append(key).append("\":true}\n");
}

void append_error_line(std::string& out, std::uint64_t id, std::string_view why) {
  open_line(out, id);
  json::append_quoted(out += R"(,"error":)", printable(why));
  out += "}\n";
}

void append_outputs_line(std::string& out, std::uint64_t id, std::string_view outputs) {
  if (outputs.size() > most_outputs) {
    return append_error_line(out, id, "that step's outputs are larger than " + format_size(most_outputs));
  }
  if (!is_utf8(outputs)) return append_error_line(out, id, "that step's outputs are not UTF-8");
  open_line(out, id);
  json::append_quoted(out += R"(,"outputs":)", outputs);
  out += "}\n";
}

}  // namespace dorami::tasks
