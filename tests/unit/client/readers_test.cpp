#include <fmt/core.h>

#include "client/input_file.hpp"
#include "client/submit.hpp"
#include "tests/support/matchers.hpp"
#include "tests/unit/client/scratch.hpp"

using namespace dorami;
using namespace dorami::client;
using namespace std::string_literals;
using Words = std::vector<std::string>;

namespace {

Words inputs_of(std::string_view bytes, InputFormat format = InputFormat::lines) {
  const Scratch scratch;
  Words inputs;
  read_input_file({format, scratch.write("list", bytes)}, {},
                  [&](std::string_view input) { inputs.emplace_back(input); });
  return inputs;
}

Submission job_of(std::string_view text, const char* name = "job.yaml") {
  const Scratch scratch;
  return read_job_file(scratch.write(name, text)).submission;
}

}  // namespace

TEST_CASE("a list of lines means the same however it was saved") {
  for (const char* text : {"a\nb\n", "a\nb", "a\r\nb\r\n", "a\rb\r", "\uFEFFa\nb\n", "\na\n\n \t\r\nb\n\n"}) {
    CHECK(inputs_of(text) == Words{"a", "b"});
  }
  CHECK(inputs_of("").empty());
  CHECK(inputs_of("\xEF\xBB\xBF\r\n").empty());
}

TEST_CASE("inputs arrive unchanged") {
  CHECK(inputs_of("\xff\xfe\n a b \n'q\"\n$(x)\n# c\nx\ry\n") ==
        Words{"\xff\xfe", " a b ", "'q\"", "$(x)", "# c", "x\ry"});
  CHECK(inputs_of("a\r\n\0\0 \0b"s, InputFormat::nul) == Words{"a\r\n", "", " ", "b"});
}

TEST_CASE("inputs may straddle the reader's blocks") {
  Words inputs;
  std::string text;
  for (const std::size_t size : {64 * KiB - 1, 64 * KiB - 2, std::uint64_t{1}, limits::input, std::uint64_t{7}}) {
    text += inputs.emplace_back(size, 'x') + "\r\n";
  }
  CHECK((inputs_of(text) == inputs));
}

TEST_CASE("a list that can't be read names the line") {
  CHECK_THROWS_WITH(inputs_of("a\n\nb\0c\n"s), Says("line 3") && Says("-0"));
  CHECK_THROWS_WITH(inputs_of("a\n" + std::string(3 * limits::input, 'x')), Says("line 2"));
  CHECK_THROWS_WITH(inputs_of("\xff\xfe"
                              "a\0\n\0"s),
                    Says("UTF-16"));
}

TEST_CASE("a YAML job is read by the schema's types") {
  const Submission job = job_of(R"(
steps:
  first: &shared
    run: [echo, no, 010, "{}"]
    inputs: [null, ~, 1e3, 1.10, true]
    retries: 010
    region: no
    timeout:
  second:
    retries: 1
    <<: *shared
)");
  REQUIRE(job.spec.steps.size() == 2);
  CHECK(job.spec.steps[0].retries == 10);
  CHECK(job.inputs.starts_with("null\0~\0001e3\0001.10\0true\0null"s));
  const StepSpec& second = job.spec.steps[1];
  CHECK(second.run == Words{"echo", "no", "010", "{}"});
  CHECK((second.retries == 1 && second.region == "no" && !second.timeout));
}

TEST_CASE("a bad job file is refused with its line") {
  CHECK_THROWS_WITH(job_of("steps:\r\n  a:\r\n    run: [x]\r\n    timout: 1s\r\n"),
                    Says("job.yaml:4: steps.a.timout") && Says("'timeout'?"));
  CHECK_THROWS_WITH(job_of("{\"steps\": {\"a\": {\n\"run\": [\"x\"],\n\"retries\": -1}}}", "job.json"),
                    Says("job.json:3: steps.a.retries"));
  CHECK_THROWS_WITH(job_of("steps:\n  a: {run: [x]}\n  a: {run: [y]}\n"), Says(":3: steps.a: is given twice"));
  CHECK_THROWS_WITH(job_of("steps:\n  a: {run: [echo, {}]}\n"), Says("quotes"));
  CHECK_THROWS_WITH(job_of("steps: {a: {run: [x]}}\nname: \"open\n"), Says("never closed"));
  CHECK_THROWS_WITH(job_of("steps: {a: {run: [x]}}\n---\nname: b\n"), Says(":3: a second document"));
  CHECK_THROWS_WITH(job_of("steps:\n  a: {run: [caf\xe9]}\n"), Says(":2: ") && Says("UTF-8"));
  CHECK_THROWS_WITH(job_of("steps: [\n"), Says("malformed YAML"));
  CHECK_THROWS_WITH(job_of("steps:\n  a:\n    run: [x]\n\t\ttimeout: 1s\n"), Says("tabs"));
  CHECK_THROWS_WITH(job_of(""), Says("at least one step"));
  CHECK_THROWS_AS(job_of(","), Error);
}

TEST_CASE("a bad workflow or schedule is refused with its line and a way out") {
  CHECK_THROWS_WITH(job_of("steps:\n  a: {run: [x]}\n  b: {run: [x], needs: c}\n  c: {run: [x], needs: [a, b]}\n"),
                    Says(":3: steps.b") && Says("b -> c -> b") && Says("out of 'needs'"));
  CHECK_THROWS_WITH(job_of("steps:\n  load: {run: [x]}\n  b:\n    run: [x]\n    needs:\n      - laod\n"),
                    Says(":6: ") && Says("did you mean 'load'?"));
  CHECK_THROWS_WITH(job_of("steps:\n  a: {run: [x], needs: other}\n"), Says("the steps are a"));
  CHECK_THROWS_WITH(job_of("name: a\n\nname: b\n"), Says(":3: name") && Says("first on line 1"));
  CHECK_THROWS_WITH(job_of("steps:\n  a:\n    delay: 5 minutes\n"), Says(":3: ") && Says("1h30m"));
  CHECK_THROWS_WITH(job_of("schedule:\n  cron: 61 * * * *\n"), Says(":2: schedule.cron") && Says("0 to 59"));
  CHECK_THROWS_WITH(job_of("schedule:\n  cron: */5 * * * *\n"), Says(":2: ") && Says("in quotes"));
  CHECK_THROWS_WITH(job_of("steps: {a: {run: [x]}}\nfiles:\n  - gone\n"), Says(":3: files[0]") && Says("no such file"));
}

TEST_CASE("YAML's depth and aliases are bounded") {
  CHECK_THROWS_WITH(job_of("a: " + std::string(1000, '[') + std::string(1000, ']')), Says("deep"));
  CHECK_THROWS_WITH(job_of("a: &a [*a]"), Says("its own value"));
  std::string text = "a0: &a0 [x, x]\n";
  for (int level = 0; level < 40; ++level) text += fmt::format("a{1}: &a{1} [*a{0}, *a{0}]\n", level, level + 1);
  CHECK_THROWS_WITH(job_of(text), Says("aliases expand"));
}

TEST_CASE("a job file ships files from its own folder") {
  const Scratch scratch;
  scratch.write("job/etl/run.sh", "run", 0755);
  scratch.write("shared.txt", "shared");
  create_directories(scratch.path / "job/etl/out");
  const LocalJob job = read_job_file(
      scratch.write("job/job.yaml", "files: [etl/, ./etl/run.sh, ../shared.txt]\nsteps: {a: {run: [etl/run.sh]}}"));
  Words files;
  for (const FileSpec& file : job.bundle.files()) files.push_back(file.path + (file.executable ? "*" : ""));
  CHECK(files == Words{"etl/out/", "etl/run.sh*", "shared.txt"});
  CHECK(job.bundle.files()[1].sha256 == sha256_hex("run"));
  std::string bytes;
  job.bundle.read([&](std::string_view part) { bytes += part; });
  CHECK(bytes == "runshared");

  scratch.write("shared.txt", "edited");
  CHECK_THROWS_WITH(job.bundle.read([](std::string_view) {}), Says("changed"));
}

TEST_CASE("files that can't be shipped are named") {
  const Scratch scratch;
  Bundle bundle;
  bundle.add(scratch.write("a/same", "1"));
  CHECK_THROWS_WITH(bundle.add(scratch.write("b/same", "2")), Says("also goes to 'same'"));
  CHECK_THROWS_WITH(bundle.add(scratch.path / "missing"), Says("missing: no such file"));
  create_directory_symlink(scratch.path / "a", scratch.path / "a/loop");
  CHECK_THROWS_WITH(bundle.add("a", scratch.path), Says("loop"));
}
