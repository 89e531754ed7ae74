#include "common/text.hpp"
#include "serialization/codec.hpp"
#include "serialization/keys.hpp"
#include "tests/support/catch.hpp"

/// Users' stores hold these bytes. A field may be added at the end of a record; any other change needs a new format
/// version.
namespace dorami::stored {
namespace {

constexpr JobId job{0x0102};
constexpr TaskId task{job, 3, 4};
constexpr Fence fence{0x500000006};
constexpr WallTime when{1'000'000s};

template <class Record>
void check_pinned(const Record& record, std::string_view hex) {
  const std::string bytes = encode(record);
  CHECK(to_hex(bytes) == hex);
  CHECK(encode(decode<Record>(bytes)) == bytes);
}

Definition full_definition() {
  StepSpec step{.name = "s",
                .run = {"echo", "{}"},
                .shell = true,
                .inputs = InputSlice{1, 2},
                .range = Range{-3, 4, 5},
                .env = {{"K", "V"}},
                .cwd = "d",
                .priority = -6,
                .timeout = 7us,
                .stall_timeout = 8us,
                .retries = 9,
                .backoff = 10us,
                .on_lost = OnLost::fail,
                .limit = 11,
                .max_fails = 12,
                .region = "r",
                .labels = {{"l", "m"}},
                .resources = {{"gpu", 13}},
                .max_output = 14,
                .handler = true,
                .records = true,
                .date = "t",
                .needs = {20},
                .when = When::always,
                .estimate = 21us,
                .delay = 22us,
                .key = "k",
                .dedup = "u",
                .key_limit = 23,
                .key_interval = 24us,
                .max_depth = 25,
                .max_tasks = 26,
                .near = "h:1",
                .collect = {"*"}};
  return {{"j", 15, 16, 17, {{"f", 18, "ab", true}}, {std::move(step)}}, 19};
}

TEST_CASE("the cluster's records keep their bytes") {
  check_pinned(Counters{job, 7}, "02820207");
  check_pinned(Credentials{"cert", "key", {"host"}, {{"admin", "s", when}}},
               "040463657274036b65790104686f737401030561646d696e01730080c0a8ca9a3a");
  check_pinned(Member{"w", "i", "b", "r", fence}, "0501770169016201728680808050");
  check_pinned(Receipt{job, "ab"}, "028202026162");
  check_pinned(Draft{when}, "0180c0a8ca9a3a");
}

TEST_CASE("a job's records keep their bytes") {
  check_pinned(full_definition(),
               "0206016a1e001000110104016612026162010122017302046563686f027b7d010002010200030508000501014b015601"
               "640b000e0010091401000b000c017201016c016d01036770750d0e0101000174011402002a2c016b0175001700300019"
               "001a03683a3101012a13");
  check_pinned(
      Summary{job, "j", JobState::failed, -1, 2, 3, 4, 5, when, when + 1us, "why", fence, 6, "key", 7, 8, 9, 10, 11us},
      "138202016a0301000203040580c0a8ca9a3a0082c0a8ca9a3a0003776879868080805006036b6579070809000a0016");
  check_pinned(StepRecord{1, 2, 3, 4, true, false}, "06010203040100");
  check_pinned(Outcomes{{{1, 2}, {5, 300}}, {{3, 1}}, {{4, 1}}}, "03020201020205ac020102030101020401");
  check_pinned(History{1, 2, 3, fence, fence + 1, "w", true, {{fence, 4}}, when, 5us, "k", fence, 6},
               "0d010203868080805000878080805001770101028680808050040080c0a8ca9a3a000a00016b868080805006");
  check_pinned(Results{{{1,
                         Ending::timed_out,
                         143,
                         2,
                         "w",
                         3us,
                         {{{fence, 4}}, "out"},
                         {{}, "log"},
                         "why",
                         {{}, "f"},
                         {1us, 2us, 3us, true}}}},
               "01010b01029e0202017706020102868080805004036f75740200036c6f6703776879020001660402040601");
  check_pinned(FeedEntry{ResultsEntry{1, 2}}, "00020102");
  check_pinned(FeedEntry{PieceEntry{1, 2, 3, fence, Stream::log, {4, 5}, 6}}, "020701020386808080500102040506");
  check_pinned(FeedEntry{SetbackEntry{1, 2, 3, "w", "why", {1us, 2us, 3us}}}, "04060102030177037768790402040600");
}

TEST_CASE("stored choices keep their numbers") {
  const auto names = []<class Enum>(Enum last) {
    std::string all;
    for (std::uint8_t value = 0; value <= number(last); ++value) all.append(name_of(Enum{value})).append(" ");
    return all;
  };
  CHECK(names(JobState::cancelled) == "running paused succeeded failed cancelled ");
  CHECK(names(Ending::error) ==
        "exited signalled timed_out not_started output_too_large interrupted worker_fault lost error ");
}

TEST_CASE("keys keep their bytes") {
  const auto n = [](char last, char before = 0) { return std::string(6, '\0') + before + last; };
  const std::string id = n(2, 1);
  CHECK(keys::counters() == "n");
  CHECK(keys::credentials() == "c");
  CHECK(keys::member("near") == "wnear");
  CHECK(keys::receipt("key") == "ikey");
  CHECK(keys::summary(job) == "s" + id);
  CHECK(keys::active(job) == "a" + id);
  CHECK(keys::draft(job) == "d" + id);
  CHECK(keys::definition(job) == "j" + id + "d");
  CHECK(keys::outcomes(job, 3, 4) == "j" + id + "o" + n(3) + n(4));
  CHECK(keys::step(job, 3) == "j" + id + "p" + n(3));
  CHECK(keys::seen(job) == "j" + id + "u");
  CHECK(keys::spawned(job, 3) == "j" + id + "w" + n(3));
  CHECK(keys::history(task) == "j" + id + "h" + n(3) + n(4));
  CHECK(keys::checkpoint(task) == "j" + id + "c" + n(3) + n(4));
  CHECK(keys::feed(job, 5) == "j" + id + "e" + n(5));
  CHECK(keys::results(job, 3, 4) == "j" + id + "r" + n(3) + n(4));
  CHECK(keys::part(keys::inputs(job), {5, 2}) == "j" + id + "i" + n(7) + n(5));
  CHECK(keys::bundle(job) == "j" + id + "b");
  CHECK(keys::stream(task, Fence{6}, Stream::output) == "j" + id + "s" + n(3) + n(4) + n(6) + "o");
  CHECK(keys::stream(task, Fence{6}, Stream::log) == "j" + id + "s" + n(3) + n(4) + n(6) + "l");
  CHECK(Outcomes::page_size == 4096);
  CHECK(Results::page_size == 256);
}

TEST_CASE("a prefix's range holds its keys and no others, also where its last bytes are full") {
  const KeyRange range = keys::under(keys::job(JobId{0x01ffff}));
  CHECK(range.from <= keys::definition(JobId{0x01ffff}));
  CHECK(keys::stream({JobId{0x01ffff}}, fence, Stream::log) < range.to);
  CHECK(range.to <= keys::job(JobId{0x020000}));
}

}  // namespace
}  // namespace dorami::stored
