#pragma once
#include <map>
#include <set>
#include <string>
#include <vector>

#include "coordinator/core/doubts.hpp"
#include "coordinator/core/effects.hpp"
#include "coordinator/core/estimates.hpp"
#include "coordinator/core/forecast.hpp"
#include "coordinator/core/job.hpp"
#include "coordinator/core/key.hpp"

namespace dorami::core {

/// An attempt that was sent to a worker, and has not been reported as over.
struct Flight {
  Fence fence{};
  TaskId task;
  /// Null for a stray: an attempt that was dropped, and may still hold its slot.
  Step* step = nullptr;
  std::uint32_t attempt = 1;
  /// Levels that it gained by waiting, and its priority with them.
  std::int32_t boost = 0;
  std::int32_t level = 0;
  TimePoint sent_at{};
  /// In send time. A forecast while it waits.
  TimePoint started_at{};
  /// Its expected duration when it was sent.
  Duration estimate{};
  std::uint32_t input_bytes = 0;
  /// How many tasks like it share a slot.
  std::uint32_t sharing = 1;
  Key* key = nullptr;
  /// It counts in its key's `unconfirmed`.
  bool unconfirmed = false;
  bool resumes = false;
  bool started = false;
  bool recalled = false;
  TaskProgress progress;

  [[nodiscard]] bool is_leaving() const { return recalled || step == nullptr; }
};

using Flights = std::map<Fence, Flight>;

/// How far one worker is from a target of `near`.
struct Reach {
  TimePoint asked_at{};
  bool pending = true;
  /// The last answer.
  std::optional<wire::Probed> probed;
};

struct PendingSpawns {
  std::vector<wire::Spawn> items;
  std::uint64_t bytes = 0;
};

enum class Presence : std::uint8_t {
  /// It has said Hello, and its Welcome waits for a commit.
  joining,
  linked,
  /// It has no link, and its attempts are still its own.
  away,
  /// Given up, and only listed.
  lost,
};

/// What the coordinator knows of one worker. Change its flights through the functions here, which keep the sums.
struct Worker {
  WorkerId id{};
  stored::Member member;
  std::uint32_t slots = 0;
  StringMap labels;
  Resources resources;
  std::string version;

  Presence presence = Presence::away;
  /// Its latest link, open or not.
  LinkId link{};
  bool draining = false;
  /// Kept until the worker confirms it, to be sent again on a new link.
  std::optional<wire::Drain> drain_order;
  std::string why_lost;
  /// The next fence when it was last given up. From there on, its tasks may have been sent again.
  Fence lost_at{};
  TimePoint heard_at{};
  /// When it is given up while away, or no longer listed while lost.
  TimePoint deadline = never;
  /// What this link has been told.
  std::map<JobId, std::set<StepIndex>> orders;

  /// What its attempts have spawned on this link, until their next checkpoint or their success.
  std::map<Fence, PendingSpawns> spawns;
  std::map<std::string, Reach> reach;

  LinkEstimate link_estimate;
  Pace pace;
  Doubts doubts;
  Forecast forecast;
  /// How much further ahead than its margin it is being filled, for a large backlog.
  Duration depth{};

  Flights queued;
  Flights running;
  /// Sums over the queued flights that are not leaving.
  Duration queued_work{};
  std::uint64_t queued_bytes = 0;
  std::map<std::int32_t, std::uint64_t> queued_at_level;
  Resources resources_used;
  /// Flights that share their slot, by how many do.
  std::map<std::uint32_t, std::uint64_t> shared;

  // The fleet's index.
  Duration rtt{};
  std::vector<Pool*> pools;
  bool indexed = false;
  bool open = false;
  bool changed = false;
  std::optional<std::size_t> place_in_queues;
  std::optional<std::uint32_t> review_timer;
  std::optional<std::uint32_t> tick_timer;
  /// The scheduling pass in which a blocked task set aside its next free slot, or its resources.
  std::uint64_t slot_claimed_in = 0;
  std::uint64_t resources_claimed_in = 0;

  [[nodiscard]] const std::string& name() const { return member.name; }
  [[nodiscard]] bool has_link() const { return presence == Presence::joining || presence == Presence::linked; }
  [[nodiscard]] std::size_t flights() const { return queued.size() + running.size(); }
  [[nodiscard]] double load() const { return static_cast<double>(flights()) / places(); }
  /// How many tasks it can run at once: its slots, widened by the handlers that it has tasks for.
  [[nodiscard]] std::uint32_t places() const;
  [[nodiscard]] bool has_free_place() const { return flights() < places(); }
  [[nodiscard]] bool has_free(const Resources& needed) const;
  /// Empty unless it has reached that target.
  [[nodiscard]] std::optional<Duration> distance_to(const std::string& target) const;
  /// How early a task is sent, to cover jitter and both ends' own delays.
  [[nodiscard]] Duration margin() const { return 2ms + 2 * link_estimate.jitter(); }
  [[nodiscard]] Duration duration_of(const Flight& flight) const;
  /// Whether sending ahead to a slot with such a task is worth the risk.
  [[nodiscard]] bool can_send_behind(const Profile& profile, Duration duration) const;

  [[nodiscard]] Flight* find(Fence fence);
  void add(const Flight& flight);
  Flight remove(Fence fence);
  /// Changes a flight in place, but not its `started`.
  template <class Change>
  void amend(Flight& flight, Change change) {
    count(flight, -1);
    change();
    count(flight, 1);
  }

 private:
  void count(const Flight& flight, int sign);
};

}  // namespace dorami::core
