#include "coordinator/store/job_history.hpp"

#include <numeric>

#include "tests/sim/harness/cluster.hpp"
#include "tests/support/catch.hpp"

/// The records are written by the real core, in a simulated cluster.
namespace dorami::sim {
namespace {

using Indexes = std::vector<TaskIndex>;

Indexes counting(TaskIndex count) {
  Indexes indexes(count);
  std::iota(indexes.begin(), indexes.end(), 0);
  return indexes;
}

struct Stored : SimCluster {
  Stored() : SimCluster{worker("only").slots(8)} { coordinator.commit_time = 5ms; }

  std::vector<TaskResult> all_results(JobId job, ResultQuery query) {
    std::vector<TaskResult> all;
    for (pages = 1;; ++pages) {
      ResultPage page = history.results(job, query);
      REQUIRE(page.items.size() <= query.limit);
      std::ranges::move(page.items, std::back_inserter(all));
      if (!page.next) return all;
      query.from = *page.next;
    }
  }

  Indexes indexes(JobId job, ResultQuery query) {
    Indexes all;
    for (const TaskResult& result : all_results(job, std::move(query))) all.push_back(result.index);
    return all;
  }

  std::vector<FeedItem> whole_feed(JobId job, FeedQuery query) {
    std::vector<FeedItem> all;
    for (pages = 1;; ++pages) {
      FeedPage page = history.feed(job, query);
      std::ranges::move(page.items, std::back_inserter(all));
      if (!page.next) return all;
      query.from = *page.next;
    }
  }

  JobHistory history{store};
  int pages = 0;
};

template <class Call>
std::optional<Fault> fault_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.fault();
  }
  return std::nullopt;
}

TEST_CASE_METHOD(Stored, "results come once and in order, across pages of every kind") {
  const auto job = run(step().lasting(100us, 200us).tasks(4500));
  CHECK(indexes(job, {}) == counting(4500));
  CHECK(pages == 5);
  CHECK(indexes(job, {.limit = 256}) == counting(4500));
  CHECK(indexes(job, {.from = "main/4095", .limit = 1}).size() == 405);
  CHECK(indexes(job, {.states = {TaskState::failed}}).empty());
  CHECK(pages == 1);

  Indexes fed;
  for (const FeedItem& item : whole_feed(job, {})) fed.push_back(item.result.value().index);
  std::ranges::sort(fed);
  CHECK(fed == counting(4500));
  CHECK(pages == 3);
}

TEST_CASE_METHOD(Stored, "results go by step, pass over an empty one, and carry their inputs") {
  JobPlan plan{.programs = {{}, {}, {}, {}}};
  plan.spec.steps = {{.name = "a", .run = {"x"}, .inputs = InputSlice{0, 2}},
                     {.name = "empty", .run = {"x"}, .inputs = InputSlice{2, 0}},
                     {.name = "b", .run = {"x"}, .inputs = InputSlice{2, 1}},
                     {.name = "c", .run = {"x"}, .range = Range{1, 15, 10}}};
  std::string listed;
  for (const TaskResult& result : all_results(run(plan), {.limit = 2})) {
    listed += result.step + '/' + std::to_string(result.index) + '=' + result.input->value + ';';
  }
  CHECK(listed == "a/0=h0/0/p0;a/1=h1/1/p1;b/0=h2/2/p2;c/0=1..10;c/1=11..15;");
}

TEST_CASE_METHOD(Stored, "in order, a page stops before a task that has not ended") {
  JobPlan plan = step().lasting(1h);
  plan.spec.steps.push_back({.name = "quick", .run = {"x"}});
  plan.programs.emplace_back();
  const auto both = submit(plan);
  pass(1s);
  CHECK(history.results(both, {}).items.size() == 1);
  const ResultPage page = history.results(both, {.in_order = true});
  CHECK(page.items.empty());
  CHECK(page.next == "main/0");
  wait_for(both);
  CHECK(all_results(both, {.from = *page.next, .in_order = true}).size() == 2);
}

TEST_CASE_METHOD(Stored, "the few results of a huge cancelled job are found without a walk through it") {
  const auto job = submit(step().tasks(1'000'000'000'000));
  wait_until([&] { return job.done() >= 8; });
  coordinator.cancel(job);
  wait_for(job);
  CHECK(indexes(job, {.states = {TaskState::succeeded}}) == counting(job.done()));
  CHECK(pages == 1);
  const ResultPage cancelled = history.results(job, {.states = {TaskState::cancelled}, .limit = 3});
  REQUIRE(cancelled.items.size() == 3);
  CHECK(cancelled.items[0].index == job.done());
  CHECK(cancelled.job.tasks.cancelled == 1'000'000'000'000 - job.done());
}

TEST_CASE_METHOD(Stored, "large outputs shorten a page, and the largest are read apart") {
  CHECK(indexes(run(step().tasks(40).printing(60'000)), {}) == counting(40));
  CHECK(pages == 3);

  const auto job = run(step().checkpointing(3).printing(100'000));
  const std::string& written = job.starts()[0]->output;
  CHECK_FALSE(job.result().output);
  CHECK(job.result().output_size == written.size());
  const StoredStream stream = history.stream(job, "main/0", Stream::output);
  std::string read;
  while (read.size() < written.size()) {
    read += read_content(store, stream.task, Stream::output, stream.content, read.size(), 7777);
  }
  CHECK((read == written));
}

TEST_CASE_METHOD(Stored, "after a retry, the listing has a task's last result and the feed has all that happened") {
  const auto job = run(step().tasks(3).failing(2).retries(1));
  CHECK(indexes(job, {.states = {TaskState::failed}}) == counting(3));
  pass(1s);
  coordinator.retry(job);
  wait_until([&] { return job.succeeded(); });
  CHECK(indexes(job, {.states = {TaskState::succeeded}}) == counting(3));

  const std::vector<FeedItem> feed = whole_feed(job, {.task = "main/1"});
  REQUIRE(feed.size() == 3);
  CHECK(feed[0].setback.value().attempt == 1);
  CHECK(feed[1].result.value().state == TaskState::failed);
  CHECK(feed[2].result.value().attempts == 3);
  CHECK(whole_feed(job, {.from = "end"}).empty());
}

TEST_CASE_METHOD(Stored, "jobs are listed newest first, a page at a time") {
  const JobId first = run(step());
  const JobId second = run(step());
  const JobId third = run(step());
  const JobList page = history.list({}, 2);
  REQUIRE(page.items.size() == 2);
  CHECK(page.items[0].id == third);
  CHECK(page.next == to_string(second));
  const JobList rest = history.list(second, 2);
  REQUIRE(rest.items.size() == 1);
  CHECK(rest.items[0].id == first);
  CHECK_FALSE(rest.next);
}

TEST_CASE_METHOD(Stored, "a bad cursor, an unknown task and a removed job are each refused") {
  const auto job = run(step().tasks(3));
  CHECK(fault_of([&] { history.results(job, {.from = "main/x"}); }) == Fault::bad_input);
  CHECK(fault_of([&] { history.results(job, {.from = "other/0"}); }) == Fault::not_found);
  CHECK(fault_of([&] { history.feed(job, {.from = "1.2.3"}); }) == Fault::bad_input);
  CHECK(fault_of([&] { history.stream(job, "main/3", Stream::log); }) == Fault::not_found);
  CHECK(history.results(job, {.from = "main/18446744073709551615"}).items.empty());
  coordinator.remove(job);
  pass(1s);
  CHECK(fault_of([&] { history.results(job, {}); }) == Fault::not_found);
}

}  // namespace
}  // namespace dorami::sim
