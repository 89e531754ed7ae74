#include <fmt/core.h>

#include "common/log.hpp"
#include "coordinator/server/data_folder.hpp"
#include "coordinator/server/services.hpp"
#include "serialization/codec.hpp"
#include "serialization/json.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {
namespace {

constexpr Duration default_overlap = 1h;
constexpr std::size_t backup_chunk = 256 * KiB;

net::Response all_is_well() { return {200, {{"content-type", "text/plain"}}, "ok\n"}; }

}  // namespace

void get_health(Services&, const Call& call) { call.respond(all_is_well()); }

void get_readiness(Services& services, const Call& call) {
  services.engine.require_lead();
  try {
    services.engine.require_room();
  } catch (const Error& error) {
    // This route needs no token, so it does not repeat the store's own words.
    throw Error(Fault::unavailable, error.fault() == Fault::full ? "the disk is full" : "the store can't be written");
  }
  call.respond(all_is_well());
}

void get_metrics(Services& services, const Call& call) {
  call.respond({200, {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}}, services.engine.render_metrics()});
}

void open_link(Services& services, const Call& call) { services.engine.accept_link(call.exchange()); }

void list_workers(Services& services, const Call& call) {
  const core::Core* core = services.engine.view();
  call.respond(json_response(to_json(core != nullptr ? WorkerList{core->workers()} : WorkerList{})));
}

void drain_worker(Services& services, const Call& call) {
  const std::optional<Duration> grace = call.duration("grace");
  if (auto error = services.engine.core().drain(call.segment(2), grace)) throw Error(*error);
  services.engine.after_commit(call.then([](const Call& done) { done.respond({204}); }));
}

void rotate_token(Services& services, const Call& call) {
  Engine& engine = services.engine;
  net::Role role{};
  if (!boost::describe::enum_from_string(call.segment(2).c_str(), role)) {
    throw Error(Fault::not_found,
                fmt::format("{} is not a role: choose admin, worker, viewer or metrics", call.segment(2)));
  }
  if (engine.is_pending(keys::credentials())) {
    return engine.after_commit(call.then([&services](const Call& again) { rotate_token(services, again); }));
  }
  engine.require_room();
  const Duration overlap = call.duration("overlap").value_or(default_overlap);
  // Another rotation may be in the store whose own outcome has yet to run.
  services.follow_stored_tokens();
  const stored::Credentials next = services.access.rotated(role, net::wall_now(), overlap);
  engine.write({Put{keys::credentials(), encode(next)}}, keys::credentials());
  engine.after_commit(call.then([&services, role, overlap](const Call& done) {
    services.follow_stored_tokens();
    log::info("the {} token was rotated; the old one works for {} more", name_of(role), format_duration(overlap));
    done.respond(json_response(to_json(RotatedToken{std::string(name_of(role)), services.access.token_of(role)})));
  }));
}

void get_backup(Services& services, const Call& call) {
  const auto copy = std::make_shared<Fd>();
  services.copier.run([&store = services.store, copy, data = services.data] { *copy = make_backup(store, data); },
                      call.then([copy](const Call& done) {
                        done.respond({.headers = {{"content-type", "application/vnd.sqlite3"}},
                                      .more = [copy] { return read_up_to(copy->get(), backup_chunk, "the backup"); }});
                      }));
}

}  // namespace dorami::server
