#include "coordinator/server/event_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "common/digest.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "serialization/json.hpp"

namespace dorami::server {
namespace {

constexpr std::size_t kept_cluster_events = 20'000;
constexpr std::size_t kept_task_events = 100'000;
constexpr std::size_t most_event_readers = 256;
/// One read holds the event loop for no more than this many bytes or events.
constexpr std::size_t event_piece = 64 * KiB;
constexpr std::size_t events_per_read = 8192;
/// Readers are woken no more often, however many commits there are.
constexpr Duration wake_spacing = 20ms;
constexpr Duration sign_of_life = 3s;
constexpr Duration interest_lingers = 30s;

void append_event(std::string& out, const Event& event) {
  out.append("id: ").append(event.id).append("\nevent: ").append(name_of(event.type));
  out.append("\ndata: ").append(to_json(event)).append("\n\n");
}

}  // namespace

std::deque<EventLog::Entry>::iterator EventLog::Ring::after(std::uint64_t serial) {
  return std::ranges::upper_bound(entries, serial, {}, &Entry::serial);
}

EventLog::EventLog(net::Loop& loop, std::function<void(std::set<JobId>)> watch)
    : watch_(std::move(watch)), wake_(loop, [this] { wake_readers(); }), tick_(loop, [this] { tick(); }) {}

void EventLog::restart() {
  run_ = random_hex(4);
  serial_ = 0;
  cluster_ = {kept_cluster_events};
  tasks_ = {kept_task_events};
  for (auto& [job, interest] : interests_) interest.since = 0;
  tell_interests();
  wake_.set(net::now());
}

void EventLog::publish(std::vector<Event> events) {
  if (events.empty()) return;
  for (Event& event : events) {
    Ring& ring = event.index ? tasks_ : cluster_;
    if (ring.entries.size() == ring.capacity) {
      ring.dropped_through = ring.entries.front().serial;
      ring.entries.pop_front();
    }
    ring.entries.push_back({++serial_, std::move(event)});
  }
  if (!readers_.empty()) wake_.set(woken_at_ + wake_spacing);
}

std::string EventLog::cursor(std::uint64_t serial) const { return fmt::format("{}-{}", run_, serial); }

void EventLog::tell_interests() {
  std::set<JobId> jobs;
  for (const auto& [job, interest] : interests_) jobs.insert(job);
  if (jobs.empty()) tasks_.entries.clear();
  watch_(std::move(jobs));
}

void EventLog::wake_readers() {
  woken_at_ = net::now();
  // Waking one may end it.
  for (Subscription* reader : std::vector(readers_.begin(), readers_.end())) {
    if (const auto wake = std::exchange(reader->wake_, nullptr)) {
      reader->is_woken_ = true;
      wake();
    }
  }
}

void EventLog::tick() {
  wake_readers();
  const TimePoint now = net::now();
  if (std::erase_if(interests_, [&](const auto& one) { return one.second.ends_at <= now; }) > 0) tell_interests();
  if (!readers_.empty() || !interests_.empty()) tick_.set(now + sign_of_life);
}

EventLog::Subscription::Subscription(EventLog& log, Query query)
    : log_(log), query_(std::move(query)), run_(log.run_), end_(std::numeric_limits<std::uint64_t>::max()) {
  if (!query_.after.empty()) {
    const auto parts = split(query_.after, '-');
    const auto serial = parse_integer<std::uint64_t>(parts.back());
    if (parts.size() != 2 || !serial || (parts.front() == run_ && *serial > log.serial_)) {
      throw Error(Fault::bad_input, fmt::format("'{}' is not the id of an event", query_.after), "after");
    }
    run_ = parts.front();
    at_ = *serial;
  }
  const bool is_new_interest = query_.tasks && !log.interests_.contains(interest());
  if (log.readers_.size() >= most_event_readers ||
      (is_new_interest && log.interests_.size() >= 4 * most_event_readers)) {
    throw Error(Fault::unavailable, fmt::format("the events have their limit of {} readers", most_event_readers));
  }
  if (log.readers_.empty() && log.interests_.empty()) log.tick_.set(net::now() + sign_of_life);
  log.readers_.insert(this);
  if (is_new_interest) {
    const auto in_all = log.interests_.find(JobId{});
    // It takes a serial, so that every earlier cursor is seen to have missed something.
    const std::uint64_t since = in_all != log.interests_.end() ? in_all->second.since : ++log.serial_;
    log.interests_[interest()].since = since;
    log.tell_interests();
  }
  if (query_.tasks) {
    ++log.interests_[interest()].readers;
    log.interests_[interest()].ends_at = never;
  }
  if (!query_.follow) end_ = log.serial_;
  if (query_.after.empty()) start_back(query_.last);
}

EventLog::Subscription::~Subscription() {
  log_.readers_.erase(this);
  if (!query_.tasks) return;
  Interest& mine = log_.interests_[interest()];
  if (--mine.readers == 0) mine.ends_at = net::now() + interest_lingers;
}

void EventLog::Subscription::start_back(std::uint64_t count) {
  at_ = log_.serial_;
  auto cluster = log_.cluster_.entries.rbegin();
  auto task = query_.tasks ? log_.tasks_.entries.rbegin() : log_.tasks_.entries.rend();
  while (count > 0) {
    const std::uint64_t of_cluster = cluster == log_.cluster_.entries.rend() ? 0 : cluster->serial;
    const std::uint64_t of_task = task == log_.tasks_.entries.rend() ? 0 : task->serial;
    if (of_cluster == of_task) break;
    const Entry& entry = *(of_cluster > of_task ? cluster : task)++;
    if (!wants(entry.event)) continue;
    at_ = entry.serial - 1;
    --count;
  }
  // Whoever asks for the last few has missed nothing yet.
  gap_reported_through_ = std::max(dropped_through(), unwatched_through());
}

std::uint64_t EventLog::Subscription::dropped_through() const {
  return std::max(log_.cluster_.dropped_through, query_.tasks ? log_.tasks_.dropped_through : 0);
}

std::uint64_t EventLog::Subscription::unwatched_through() const {
  return query_.tasks ? log_.interests_.at(interest()).since : 0;
}

bool EventLog::Subscription::is_ready(std::function<void()> wake) {
  if (std::exchange(is_woken_, false) || !has_begun_ || !query_.follow || run_ != log_.run_ || at_ < log_.serial_) {
    return true;
  }
  wake_ = std::move(wake);
  return false;
}

void EventLog::Subscription::report_gap(std::string& out) {
  std::string_view why;
  if (run_ != log_.run_) {
    run_ = log_.run_;
    at_ = gap_reported_through_ = 0;
    if (!query_.follow) end_ = log_.serial_;
    why = "the coordinator has restarted, or another has taken over";
  }
  const std::uint64_t known = std::max(at_, gap_reported_through_);
  if (why.empty() && dropped_through() > known) why = "this reader fell behind, and older events are no longer kept";
  if (why.empty() && unwatched_through() > known) why = "tasks make no events while nobody reads them";
  if (why.empty()) return;
  gap_reported_through_ = std::max(dropped_through(), unwatched_through());
  append_event(out, {.id = log_.cursor(at_), .at = net::wall_now(), .detail = std::string(why)});
}

std::string EventLog::Subscription::read() {
  if (std::exchange(has_begun_, true) && run_ == log_.run_ && at_ >= end_) return {};
  std::string out;
  report_gap(out);
  const std::uint64_t last = std::min(end_, log_.serial_);
  auto cluster = log_.cluster_.after(at_);
  auto task = query_.tasks ? log_.tasks_.after(at_) : log_.tasks_.entries.end();
  for (std::size_t seen = 0; at_ < last && seen < events_per_read && out.size() < event_piece; ++seen) {
    const std::uint64_t of_cluster = cluster == log_.cluster_.entries.end() ? last + 1 : cluster->serial;
    const std::uint64_t of_task = task == log_.tasks_.entries.end() ? last + 1 : task->serial;
    at_ = std::min({of_cluster, of_task, last});
    if (of_cluster != at_ && of_task != at_) break;
    Event& event = (of_cluster == at_ ? cluster : task)++->event;
    if (!wants(event)) continue;
    if (event.id.empty()) event.id = log_.cursor(at_);
    append_event(out, event);
  }
  // An id alone moves the reader's cursor past what it did not ask for, and shows that the stream is alive.
  return out.append("id: ").append(log_.cursor(at_)).append("\n\n");
}

}  // namespace dorami::server
