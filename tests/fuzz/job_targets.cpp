#include <array>

#include "client/document_file.hpp"
#include "client/input_file.hpp"
#include "common/command_line.hpp"
#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/text.hpp"
#include "fuzz.hpp"
#include "serialization/job_json.hpp"
#include "serialization/json.hpp"
#include "serialization/packed.hpp"

namespace dorami::fuzz {
namespace {

DORAMI_FUZZ(job_json) {
  const Submission submission = parse_submission(bytes);
  const std::string written = must([&] { return submission_json(submission); });
  invariant(must([&] { return submission_json(parse_submission(written)); }) == written, "a job survives its JSON");
}

/// YAML, or JSON if it starts as JSON does.
DORAMI_FUZZ(job_file) {
  client::read_document_file(as_file(bytes), [](const Field& document) { read_job_draft(document); });
}

template <class View>
void read_answer(std::string_view bytes) {
  const View view = from_json<View>(bytes);
  invariant(is_utf8(must([&] { return to_json(view); })), "an answer is written in UTF-8");
}

/// What a client reads from a coordinator.
DORAMI_FUZZ(answers) {
  constexpr std::array<Target, 4> readers{read_answer<JobList>, read_answer<WorkerList>, read_answer<FeedPage>,
                                          read_answer<ScheduleList>};
  const Target reader = readers[take_byte(bytes) % readers.size()];
  reader(bytes);
}

DORAMI_FUZZ(packed_page) {
  PackedPage page = unpack(std::string(bytes));
  take_until(bytes, '\n');
  std::string owned;
  page.for_each_item([&](const PackedItem&, std::string_view own) { owned += own; });
  invariant(owned == bytes, "each byte of a page has one item");
}

/// A field's name, a line feed and some JSON.
DORAMI_FUZZ(json_text) {
  const std::string_view name = take_until(bytes, '\n');
  json::text_of(json::member(bytes, name).value_or(bytes));
  if (json::is_json_line(bytes)) field_of(tag_json(bytes), name);
  if (is_utf8(bytes) && bytes.find('\0') == std::string_view::npos) {
    invariant(untag(tag_text(bytes)) == bytes, "text survives its tag");
  }
}

/// A byte of options, then an input and the words of a command, one on each line.
DORAMI_FUZZ(placeholders) {
  const unsigned options = take_byte(bytes);
  if (bytes.find('\0') != std::string_view::npos) return;
  StepSpec step{.shell = (options & 1U) != 0, .inputs = InputSlice{0, 1}, .records = (options & 2U) != 0};
  if ((options & 4U) != 0) step.date = "2025-03-30";
  std::string input(take_until(bytes, '\n'));
  if (step.records) input = json::is_json_line(input) ? tag_json(input) : tag_text("");
  for (const std::string_view word : split(bytes, '\n')) step.run.emplace_back(word);

  must([&] { return fill_template(step, bytes, 0, input); });
  check_command(step);
  const std::vector<std::string> words = command_line(step, 0, input);
  if (step.records) return;
  const std::vector<std::string> other = must([&] { return command_line(step, 0, "other"); });
  invariant(words.size() == other.size(), "an input does not change the number of arguments");
  const bool is_arithmetic = bytes.find("((") != std::string_view::npos || bytes.find("$[") != std::string_view::npos;
  invariant(!step.shell || is_arithmetic || words[2] == other[2], "an input never enters a script");
}

DORAMI_FUZZ(input_lines) {
  client::read_input_file({InputFormat::lines, as_file(bytes)}, {}, [&](std::string_view line) {
    invariant(!line.empty() && bytes.find(line) != std::string_view::npos, "a line is part of its file");
    invariant(line.find_first_of(std::string_view("\n\0", 2)) == std::string_view::npos, "a line is one line");
  });
}

DORAMI_FUZZ(input_items) {
  client::read_input_file({InputFormat::nul, as_file(bytes)}, {}, [&](std::string_view item) {
    invariant(item == take_until(bytes, '\0'), "an item is kept as it is");
  });
  invariant(bytes.empty(), "no item is lost");
}

DORAMI_FUZZ(input_records) {
  const std::string word(take_until(bytes, '\n'));
  const StepSpec step{.run = {"echo", word}, .inputs = InputSlice{}, .records = true};
  const InputFile file{word.size() % 2 == 0 ? InputFormat::csv : InputFormat::jsonl, as_file(bytes)};
  client::read_input_file(file, step, [&](std::string_view input) {
    invariant(!input.starts_with(json_tag) || json::is_json_line(input.substr(1)), "a record is valid JSON");
    must([&] { return command_line(step, 0, input); });
  });
}

}  // namespace
}  // namespace dorami::fuzz
