#include "coordinator/server/services.hpp"

namespace dorami::server {

Services::Services(net::Loop& loop, Store& opened, Access& credentials, Path folder, Duration worker_timeout,
                   Duration retain)
    : store(opened),
      access(credentials),
      data(std::move(folder)),
      history(store.reader()),
      watchers(loop),
      engine(loop, store, worker_timeout,
             {.started = [this] { scheduler.load(); },
              .committed =
                  [this](const std::vector<JobId>& jobs) {
                    watchers.wake(jobs);
                    scheduler.wake(jobs);
                  }}),
      janitor(loop, engine, store.reader(), retain),
      scheduler(loop, engine, store.reader()),
      token_expiry(loop, [this] { enforce_token_expiry(); }),
      parser(loop),
      copier(loop) {
  engine.start();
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
