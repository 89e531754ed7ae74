#include "common/digest.hpp"
#include "coordinator/server/services.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/json.hpp"

namespace dorami::server {
namespace {

void set_schedule_paused(Services& services, const Call& call, bool paused) {
  services.scheduler.pause(call.segment(2), paused);
  services.engine.after_commit(call.then([&services](const Call& done) { get_schedule(services, done); }));
}

}  // namespace

void answer_with_schedule(Services& services, const Call& call, const std::string& name) {
  const auto schedule = read_record<stored::Schedule>(services.store.reader(), keys::schedule(name));
  if (!schedule) throw no_such_schedule(name);
  call.respond(json_response(to_json(schedule_status(*schedule))));
}

void get_schedule(Services& services, const Call& call) { answer_with_schedule(services, call, call.segment(2)); }

void list_schedules(Services& services, const Call& call) {
  const std::uint64_t size = call.page_size();
  const KeyRange rest{keys::only(keys::schedule(call.text("after"))).to, keys::under(keys::schedule()).to};
  ScheduleList list;
  services.store.reader().scan(rest, Order::ascending, [&](std::string_view, std::string_view value) {
    if (list.items.size() == size) {
      list.next = list.items.back().name;
      return false;
    }
    list.items.push_back(schedule_status(decode<stored::Schedule>(value)));
    return true;
  });
  call.respond(json_response(to_json(list)));
}

void pause_schedule(Services& services, const Call& call) { set_schedule_paused(services, call, true); }

void resume_schedule(Services& services, const Call& call) { set_schedule_paused(services, call, false); }

void trigger_schedule(Services& services, const Call& call) {
  const std::string& name = call.segment(2);
  Idempotency idempotency{idempotency_key_of(call), sha256_hex(keys::schedule(name))};
  if (idempotency.is_pending(services.engine) || services.scheduler.is_pending(name)) {
    return services.engine.after_commit(
        call.then([&services](const Call& again) { trigger_schedule(services, again); }));
  }
  auto answer = [call](const std::optional<Error>& error, JobId job) {
    call.respond(error ? problem_for(*error) : json_response(to_json(Created{job}), 201));
  };
  if (const auto job = idempotency.earlier_job(services.store.reader())) return answer(std::nullopt, *job);
  services.scheduler.trigger(name, std::move(idempotency), std::move(answer));
}

void delete_schedule(Services& services, const Call& call) {
  services.scheduler.remove(call.segment(2));
  services.engine.after_commit(call.then([&services](const Call& done) {
    services.janitor.wake();
    done.respond({204});
  }));
}

}  // namespace dorami::server
