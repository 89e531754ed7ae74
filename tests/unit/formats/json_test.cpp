#include "serialization/json.hpp"

#include <fmt/core.h>

#include "common/error.hpp"
#include "common/text.hpp"
#include "serialization/job_json.hpp"
#include "tests/support/matchers.hpp"

using namespace dorami;
using namespace std::string_literals;

namespace {

std::string job_with(const std::string& step) { return R"({"steps": {"main": {"run": ["true"], )" + step + "}}}"; }

std::string job_with_files(const std::string& one, const std::string& other = "other") {
  const auto file = [](const std::string& path) {
    return fmt::format(R"({{"path": "{}", "size": 1, "sha256": "{}"}})", path, std::string(64, 'a'));
  };
  return R"({"upload": "1", "steps": {"main": {"run": ["true"]}}, "files": [)" + file(one) + "," + file(other) + "]}";
}

/// "FIELD | MESSAGE".
std::string refusal(const std::string& json) {
  try {
    parse_submission(json);
  } catch (const Error& error) {
    return error.field() + " | " + error.what();
  }
  return "accepted";
}

}  // namespace

TEST_CASE("a result is one line, with other bytes in base64") {
  const TaskResult result{.step = "main",
                          .index = 3,
                          .input = Bytes{"\xff"},
                          .ending = Ending::exited,
                          .exit_code = 0,
                          .attempts = 1,
                          .duration_ms = 1.5,
                          .output = Bytes{"é\"\\\n\0"s},
                          .output_size = 6};
  const std::string json = to_json(result);
  CHECK(
      json ==
      R"({"step":"main","index":3,"input_base64":"/w==","state":"succeeded","ending":"exited","exit_code":0,)"
      R"("attempts":1,"worker":null,"duration_ms":1.5,"handler":false,"output":"é\"\\\n\u0000","output_size":6,"log":null,)"
      R"("log_size":0,"error":null,"files_size":0})");
  const auto back = from_json<TaskResult>(json);
  CHECK(back.input->value == "\xff");
  CHECK(to_json(back) == json);
}

TEST_CASE("a page reads back as it was written") {
  FeedPage page{.next = "7", .job = {.id = JobId{1295}, .submitted_at = WallTime(1'700'000'000'123'456us)}};
  page.items.push_back({.piece = StreamPiece{.fence = "9", .data = {std::string(20'000, '\n') + "end"}}});
  page.job.active.push_back({.worker = "w", .progress = TaskProgress{1, UINT64_MAX}});
  const std::string json = to_json(page);
  CHECK_THAT(json, Says(R"("id":"zz")") && Says(R"("submitted_at":"2023-11-14T22:13:20.123456Z")"));
  CHECK(to_json(from_json<FeedPage>(json)) == json);
}

TEST_CASE("an answer may have new fields, but not wrong ones") {
  CHECK(from_json<WorkerStatus>(R"({"later": {"a": [1]}, "labels": {"k": "v"}})").labels.at("k") == "v");
  for (const char* json : {"[]", R"({"slots": -1})", R"({"slots": "2"})", R"({"state": "asleep"})", "<html>"}) {
    CHECK_THROWS_AS(from_json<WorkerStatus>(json), Error);
  }
}

TEST_CASE("a job's steps keep their order and share one input list") {
  const Submission job = parse_submission(
      "\xEF\xBB\xBF"
      R"({"steps": {
    "z": {"run": ["echo"], "inputs": ["a b", 1.50, -7, ""], "timeout": 1.5, "max_output": "1KiB", "priority": 2},
    "a": {"run": "echo {}", "shell": true, "inputs": ["c"], "backoff": "1m", "env": {"N": 1}, "on_lost": "fail"}}})");
  CHECK(job.inputs == "a b\0001.50\0-7\0\0c\0"s);
  const auto& steps = job.spec.steps;
  REQUIRE(steps.size() == 2);
  CHECK(steps[0].timeout == 1500ms);
  CHECK(steps[0].max_output == KiB);
  CHECK(steps[0].priority == 2);
  CHECK(steps[1].inputs->first == 4);
  CHECK(steps[1].env.at("N") == "1");
  CHECK(steps[1].on_lost == OnLost::fail);
  CHECK(submission_json(parse_submission(submission_json(job))) == submission_json(job));
}

TEST_CASE("the settings of an only step become the job's") {
  const JobSpec job = parse_submission(job_with(R"("priority": 3, "limit": 2, "max_fails": 1)")).spec;
  CHECK((job.priority == 3 && job.limit == 2U && job.max_fails == 1U));
  CHECK((job.steps[0].priority == 0 && !job.steps[0].limit && !job.steps[0].max_fails));
}

TEST_CASE("a bad job is refused with the field's path") {
  CHECK(refusal(job_with(R"("retrys": 1)")) ==
        "steps.main.retrys | steps.main.retrys: unknown field; did you mean 'retries'?");
  for (const auto& [step, field] : std::vector<std::pair<std::string, std::string>>{
           {R"("run": ["false"])", ".run"},
           {R"("needs": ["other"])", ".needs[0]"},
           {R"("retries": -1)", ".retries"},
           {R"("retries": "3")", ".retries"},
           {R"("retries": 1.5)", ".retries"},
           {R"("priority": 99999999999999999999)", ".priority"},
           {R"("limit": 0)", ".limit"},
           {R"("timeout": "soon")", ".timeout"},
           {R"("on_lost": "retry")", ".on_lost"},
           {R"("inputs": ["a", "b\u0000"])", ".inputs[1]"},
           {R"("inputs": [[]])", ".inputs[0]"},
           {R"("inputs": null)", ".inputs"},
           {R"("inputs": [")" + std::string(limits::input + 1, 'x') + "\"]", ".inputs[0]"},
           {R"("env": {"DORAMI_TOKEN": "x"})", ".env.DORAMI_TOKEN"},
           {R"("env": {"A=B": "x"})", ".env.A=B"},
           {R"("range": {"from": 1})", ".range"},
           {R"("range": {"from": 2, "to": 1})", ".range"},
           {R"("range": {"from": 1, "to": 2, "chunk": 0})", ".range.chunk"},
           {R"("range": {"from": -9223372036854775808, "to": 9223372036854775807})", ".range"},
           {R"("range": {"from": 1, "to": 2}, "inputs": [])", ""}}) {
    CHECK_THAT(refusal(job_with(step)), StartsWith("steps.main" + field + " | "));
  }
  CHECK_THAT(refusal("{}"), StartsWith("steps | "));
  CHECK_THAT(refusal(R"({"steps": {"a/b": {"run": ["x"]}}})"), StartsWith("steps.a/b | "));
  CHECK_THAT(refusal(R"({"steps": {"a": {"run": []}}})"), StartsWith("steps.a.run | "));
  CHECK_THAT(refusal(R"({"steps": {"a": {"run": ["sh", "-c", "{}"], "inputs": []}}})"), StartsWith("steps.a.run | "));
  CHECK_THAT(refusal(job_with(R"("inputs": {"uploaded": 2})")), StartsWith("upload | "));
}

TEST_CASE("shipped files stay inside the job's folder") {
  CHECK(refusal(job_with_files("a/b.sh")) == "accepted");
  for (const char* path : {"/etc/x", "../x", "a/../../x", "a//b", "./a", ""}) {
    CHECK_THAT(refusal(job_with_files(path)), StartsWith("files[0].path | "));
  }
  CHECK_THAT(refusal(job_with_files("a", "a")), Says("twice"));
  CHECK_THAT(refusal(job_with_files("a/b", "a")), Says("both a file and a folder"));
}

TEST_CASE("a request may carry the bytes of its files") {
  const auto carrying = [](std::size_t size, const std::string& value) {
    return fmt::format(R"({{"files_base64": {}, "steps": {{"main": {{"run": ["true"]}}}},
                           "files": [{{"path": "a", "size": {}, "sha256": "{}"}}]}})",
                       value, size, std::string(64, 'a'));
  };
  const auto with_bytes = [&](const std::string& bytes) {
    return carrying(bytes.size(), '"' + to_base64(bytes) + '"');
  };
  for (const std::string& bytes : {""s, "\0"s, "\xff\xfe"s, "abc"s, std::string(largest_inline_bundle, 'x')}) {
    CHECK((parse_submission(submission_json(parse_submission(with_bytes(bytes)))).bundle == bytes));
  }
  CHECK_THAT(refusal(with_bytes(std::string(largest_inline_bundle + 1, 'x'))), Says("more than 256"));
  CHECK_THAT(refusal(carrying(2, R"("YWJj")")), Says("holds 3 bytes, and the sizes in 'files' add up to 2"));
  CHECK_THAT(refusal(carrying(2, R"("")")), Says("holds 0 bytes"));
  CHECK_THAT(refusal(carrying(2, "null")), StartsWith("upload | "));
  CHECK_THAT(refusal(carrying(3, "1234")), StartsWith("files_base64 | "));
  for (const char* text :
       {"YWI", "YW-_", "Y=Jj", "YW=j", "Y===", "====", "=", "YWJj\\n", "    YWJj", "YWJj    ", "YW j"}) {
    CHECK_THAT(refusal(carrying(3, fmt::format(R"("{}")", text))), Says("files_base64: must be base64"));
  }
}

TEST_CASE("malformed JSON is refused with its position") {
  CHECK_THAT(refusal("{\n  \"steps\": oops}"), Says("line 2, column 12"));
  CHECK_THAT(refusal(R"({"steps": )"), Says("ends too soon"));
  CHECK_THAT(refusal(""), Says("malformed JSON"));
  CHECK_THAT(refusal("{} {}"), Says("column 4"));
  CHECK_THAT(refusal("\"\xff\""), Says("UTF-8"));
  CHECK_THAT(refusal(std::string(100'000, '[')), Says("deep"));
}

TEST_CASE("a change takes only its own fields") {
  const JobChange change = parse_job_change(to_json(JobChange{.limit = 0}));
  CHECK((!change.priority && change.limit == 0U));
  CHECK_THROWS_WITH(parse_job_change(R"({"priorty": 1})"), Says("'priority'?"));
  CHECK_THROWS_AS(parse_job_change(R"({"priority": 1000001})"), Error);
}
