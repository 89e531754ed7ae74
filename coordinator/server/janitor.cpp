#include "coordinator/server/janitor.hpp"

#include <algorithm>

#include "coordinator/store/removal.hpp"
#include "coordinator/store/schedules.hpp"
#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {
namespace {

/// Records that one commit erases. Each may be 64 KiB, and other commits wait behind this one.
constexpr std::uint64_t slice = 256;
constexpr Duration retry_wait = 1s;

}  // namespace

Janitor::Janitor(net::Loop& loop, Engine& engine, Reader& reader, Duration retain)
    : engine_(engine),
      reader_(reader),
      retain_(retain),
      timer_(loop, [this] { engine_.attempt([this] { sweep(); }); }) {}

void Janitor::wake() {
  if (!awaiting_commit_) timer_.set(net::now());
}

void Janitor::sweep() {
  const WallTime now = net::wall_now();
  // Nothing that begins or ends from now on is due before this.
  WallTime due = now + std::min(retain_, upload_lifetime);
  if (!erase_drafts(now, due) && !remove_old_jobs(now, due)) {
    // Waking a little late lets one sweep take many jobs.
    return timer_.set(net::now() + (due - now) + std::min<Duration>(retain_ / 20, 1min));
  }
  awaiting_commit_ = true;
  engine_.after_commit([this](const std::optional<Error>& error) {
    awaiting_commit_ = false;
    timer_.set(net::now() + (error ? retry_wait : Duration{}));
  });
}

bool Janitor::erase_drafts(WallTime now, WallTime& due) {
  std::uint64_t spent = 0;
  reader_.scan(keys::under(keys::draft()), Order::ascending, [&](std::string_view key, std::string_view value) {
    const JobId id{keys::number_in(key)};
    const WallTime expires_at = decode<stored::Draft>(value).expires_at;
    if (expires_at > now || engine_.is_pending(keys::job(id))) {
      due = std::min(due, std::max(expires_at, now + retry_wait));
      return true;
    }
    spent += erase_draft(id, slice - spent);
    return spent < slice;
  });
  return spent > 0;
}

std::uint64_t Janitor::erase_draft(JobId id, std::uint64_t budget) {
  if (is_held(reader_, id)) {
    // It is a schedule's model, and whoever lets go of it next makes it a draft again.
    engine_.write({Erase{keys::only(keys::draft(id))}}, keys::job(id));
    return 1;
  }
  if (const JobId model = bundle_owner(reader_, id); model != id) {
    Batch release;
    release_model(release, model, id);
    engine_.write(std::move(release), keys::job(model));
  }
  // Once part of an upload is gone it stays expired, even if the calendar is set back.
  Batch batch{Put{keys::draft(id), encode(stored::Draft{})}};
  const std::uint64_t spent = erase_draft_slice(reader_, batch, id, budget);
  engine_.write(std::move(batch), keys::job(id));
  return spent;
}

bool Janitor::remove_old_jobs(WallTime now, WallTime& due) {
  std::uint64_t removed = 0;
  reader_.scan(keys::under(keys::summary()), Order::ascending, [&](std::string_view, std::string_view value) {
    const auto summary = decode<stored::Summary>(value);
    // Jobs are in the order in which they came, so none after this one can be due.
    if (summary.submitted_at + retain_ > now) {
      due = std::min(due, summary.submitted_at + retain_);
      return false;
    }
    if (!summary.ended_at || engine_.view()->holds(summary.id)) return true;
    if (*summary.ended_at + retain_ > now || engine_.is_pending(keys::job(summary.id))) {
      due = std::min(due, std::max(*summary.ended_at + retain_, now));
      return true;
    }
    Batch batch;
    remove_job(batch, summary);
    engine_.write(std::move(batch), keys::job(summary.id));
    return ++removed < slice;
  });
  return removed > 0;
}

}  // namespace dorami::server
