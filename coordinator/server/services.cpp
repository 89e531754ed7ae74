#include "coordinator/server/services.hpp"

namespace dorami::server {

Services::Services(net::Loop& loop, Store& opened, Access& credentials, Path folder, Duration worker_timeout,
                   Duration retain)
    : store(opened),
      access(credentials),
      data(std::move(folder)),
      history(store.reader()),
      watchers(loop),
      events(loop,
             [this](std::set<JobId> jobs) {
               if (engine.view() != nullptr) engine.core().watch_tasks(std::move(jobs));
             }),
      engine(loop, store, worker_timeout,
             {.started = [this] { resume(); },
              .stopped =
                  [this](const Error& why) {
                    if (store.is_shared()) watchers.dismiss(Error(Fault::unavailable, why.what()));
                  },
              .standing_by = [this](const std::optional<std::string>& stored) { access.refresh(stored); },
              .committed =
                  [this](const std::vector<JobId>& jobs) {
                    watchers.wake(jobs);
                    scheduler.wake(jobs);
                  },
              .announced = [this](std::vector<Event> news) { events.publish(std::move(news)); },
              .passed =
                  [this](const core::Core& core, const core::Tally& tally) {
                    activity.count(tally);
                    activity.sample_if_due(core);
                  }}),
      janitor(loop, engine, store.reader(), retain),
      scheduler(loop, engine, store.reader()),
      token_expiry(loop, [this] { enforce_token_expiry(); }),
      parser(loop),
      copier(loop) {
  engine.start();
}

void Services::resume() {
  events.restart();
  // Another leader, or a commit whose outcome was unknown, may have rotated a token.
  follow_stored_tokens();
  scheduler.load();
  janitor.wake();
}

void Services::follow_stored_tokens() {
  access.refresh(store.reader().get(keys::credentials()));
  enforce_token_expiry();
}

void Services::enforce_token_expiry() {
  const WallTime now = net::wall_now();
  engine.links().close_unless([&](const net::Headers& headers) {
    try {
      static_cast<void>(access.role_of(headers, now));
      return true;
    } catch (const Error&) {
      return false;
    }
  });
  if (const auto next = access.next_expiry(now)) token_expiry.set(net::now() + (*next - now));
}

}  // namespace dorami::server
