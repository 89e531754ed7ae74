#include <algorithm>
#include <random>

#include "tests/support/catch.hpp"
#include "tests/unit/worker/story.hpp"

namespace dorami::exec {
namespace {

/// Plays a coordinator and warm processes that do everything that they may, in a random order.
class Rough {
 public:
  static constexpr std::uint32_t slots = 3;

  explicit Rough(unsigned seed) : random_(seed) { order_jobs(); }

  void stir() {
    const std::uint64_t choice = below(100);
    if (choice < 12) return assign();
    if (choice < 16) return take(worker.wait(Duration{below(2) == 0 ? 100 : below(3'000'000)}));
    if (choice < 22 && worker.executor.joined()) return take(worker.ack());
    if (choice < 25) return take(worker.hear(wire::Recall{Story::fences({below(next_fence_)})}));
    if (choice < 27) return take(worker.hear(wire::Drop{Story::fences({below(next_fence_)})}));
    if (choice < 28) return relink();
    if (!processes.empty()) act(std::next(processes.begin(), static_cast<long>(below(processes.size())))->first);
  }

  void settle() {
    for (int round = 0; round < 100'000 && (!processes.empty() || worker.executor.waiting() > 0); ++round) {
      take(worker.ack());
      processes.empty() ? take(worker.wait(1s)) : end(processes.begin()->first, 0);
    }
    take(worker.wait(1s));
    take(worker.ack());
  }

  Story worker{slots, {{"gpu", 2}}};
  std::map<SlotId, std::vector<Start>> processes;
  /// Assigned, and neither finished, returned nor forgotten with a link.
  std::set<Fence> open;

 private:
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  void order_jobs() {
    take(worker.job(1));
    take(worker.job(2, {.timeout = 1s}));
    take(worker.job(3, {.on_lost = OnLost::fail, .resources = {{"gpu", 1}}}, true));
    take(worker.job(4, {.key = "{}"}));
  }

  void relink() {
    take(worker.tell(LinkClosed{}));
    if (!processes.empty()) act(processes.begin()->first);
    take(worker.tell(LinkOpened{}));
    const wire::Hello hello = worker.sent<wire::Hello>().at(0);
    open.clear();
    for (const wire::Held& held : hello.held) open.insert(held.fence);
    take(worker.hear(wire::Welcome{6s}));
    order_jobs();
  }

  void assign() {
    wire::Assign run{
        .first = {JobId{1 + below(4)}}, .fence = Fence{next_fence_}, .priority = static_cast<int>(below(2))};
    if (run.first.job == JobId{4}) {
      run.key = std::to_string(below(2));
      run.key_interval = 10ms;
    } else {
      run.count += below(12);
    }
    for (std::uint32_t i = 0; i < run.count; ++i) open.insert(Fence{next_fence_++});
    take(worker.hear(run));
  }

  void act(SlotId slot) {
    std::vector<Start>& tasks = processes.at(slot);
    const Fence first = tasks.front().fence;
    switch (below(16)) {
      case 0:
        return crash(slot);
      case 1:
        return take(worker.tell(Withdrawn{remove(slot, below(tasks.size())), "recalled"}));
      case 2:
        return take(worker.tell(Spawned{no_call, first, "", {"x"}}));
      case 3:
        return take(worker.save(number(tasks.back().fence), "x"));
      case 4:
        return take(worker.tell(Entered{first, static_cast<Phase>(below(3))}));
      case 5:
        return end(slot, below(tasks.size()));
      case 6:
      case 7:
      case 8:
      case 9:
        return take(worker.tell(Room{slot, 1 + 2 * static_cast<std::uint32_t>(number(slot) % 2), 8}));
      default:
        return end(slot, 0);
    }
  }

  Fence remove(SlotId slot, std::size_t place) {
    std::vector<Start>& tasks = processes.at(slot);
    const Fence fence = tasks[place].fence;
    tasks.erase(tasks.begin() + static_cast<long>(place));
    if (tasks.empty()) processes.erase(slot);
    return fence;
  }

  void end(SlotId slot, std::size_t place) { take(worker.exit(number(remove(slot, place)), below(10) == 0 ? 1 : 0)); }

  void crash(SlotId slot) {
    for (auto tasks = std::move(processes.extract(slot).mapped()); !tasks.empty(); tasks.pop_back()) {
      worker.executor.handle(Restart{tasks.back(), {Ending::interrupted}}, worker.now);
    }
    take(worker.step());
  }

  void take(const Story& story) {
    bool sound = true;
    for (const Start& start : story.did<Start>()) {
      sound &= started_.insert(start.fence).second || start.step->on_lost == OnLost::resume;
      processes[start.slot].push_back(start);
      sound &= processes[start.slot].front().task.job == start.task.job;
    }
    for (const wire::Finished& finished : story.sent<wire::Finished>()) sound &= open.erase(finished.fence) == 1;
    for (const std::uint64_t fence : story.returned()) sound &= open.erase(Fence{fence}) == 1;
    sound &= processes.size() <= slots && processes.size() == worker.executor.running() && story.did<HangUp>().empty();
    if (!sound) FAIL("an attempt was started or ended twice, or the slots are miscounted");
  }

  std::minstd_rand random_;
  std::uint64_t next_fence_ = 1;
  std::set<Fence> started_;
};

}  // namespace

TEST_CASE("whatever shared processes do, each attempt ends once and nothing is left behind") {
  for (unsigned seed = 1; seed <= 60; ++seed) {
    CAPTURE(seed);
    Rough rough(seed);
    for (int turn = 0; turn < 600; ++turn) rough.stir();
    rough.settle();
    REQUIRE(rough.open.empty());
    const auto count = [&](Stage stage) { return std::ranges::count(rough.worker.changes, stage, &Change::stage); };
    CHECK(count(Stage::running) == count(Stage::succeeded) + count(Stage::failed) + count(Stage::interrupted));
    for (std::uint64_t job = 1; job <= 4; ++job) {
      CHECK(rough.worker.hear(wire::Forget{JobId{job}}).did<RemoveFolder>().size() == 1);
    }
    CHECK(rough.worker.join().hello.held.empty());
  }
}

}  // namespace dorami::exec
