#pragma once
#include "coordinator/server/access.hpp"
#include "coordinator/server/activity_log.hpp"
#include "coordinator/server/call.hpp"
#include "coordinator/server/engine.hpp"
#include "coordinator/server/event_log.hpp"
#include "coordinator/server/janitor.hpp"
#include "coordinator/server/scheduler.hpp"
#include "coordinator/server/tickets.hpp"
#include "coordinator/server/watchers.hpp"
#include "coordinator/store/job_history.hpp"

namespace dorami::server {

/// What the API's routes work with.
struct Services {
  Services(net::Loop& loop, Store& opened, Access& credentials, Path folder, Duration worker_timeout, Duration retain);

  /// Catches up with the store, for a new core.
  void resume();
  /// Takes the tokens that the store has now.
  void follow_stored_tokens();
  /// Closes the links of workers whose token has expired, now and whenever another does.
  void enforce_token_expiry();

  Store& store;
  Access& access;
  Path data;
  JobHistory history;
  Watchers watchers;
  EventLog events;
  ActivityLog activity;
  Tickets tickets;
  Engine engine;
  Janitor janitor;
  Scheduler scheduler;
  net::Timer token_expiry;
  /// For large requests, and for backups, which would hold the event loop up.
  Background parser;
  Background copier;
};

using Route = void (*)(Services&, const Call&);

// submit_routes.cpp
void submit_job(Services& services, const Call& call);
void put_schedule(Services& services, const Call& call);
void start_upload(Services& services, const Call& call);
void upload_inputs(Services& services, const Call& call);
void upload_files(Services& services, const Call& call);

// job_routes.cpp
void list_jobs(Services& services, const Call& call);
void get_job(Services& services, const Call& call);
void get_results(Services& services, const Call& call);
void get_feed(Services& services, const Call& call);
void get_stream(Services& services, const Call& call);
void change_job(Services& services, const Call& call);
void cancel_job(Services& services, const Call& call);
void pause_job(Services& services, const Call& call);
void resume_job(Services& services, const Call& call);
void retry_job(Services& services, const Call& call);
void delete_job(Services& services, const Call& call);

// schedule_routes.cpp
void answer_with_schedule(Services& services, const Call& call, const std::string& name);
void get_schedule(Services& services, const Call& call);
void list_schedules(Services& services, const Call& call);
void pause_schedule(Services& services, const Call& call);
void resume_schedule(Services& services, const Call& call);
void trigger_schedule(Services& services, const Call& call);
void delete_schedule(Services& services, const Call& call);

// replay_routes.cpp
void get_task_setup(Services& services, const Call& call);
void get_bundle(Services& services, const Call& call);

// cluster_routes.cpp
void get_health(Services& services, const Call& call);
void get_readiness(Services& services, const Call& call);
void get_metrics(Services& services, const Call& call);
void open_link(Services& services, const Call& call);
void list_workers(Services& services, const Call& call);
void drain_worker(Services& services, const Call& call);
void rotate_token(Services& services, const Call& call);
void get_backup(Services& services, const Call& call);

// insight_routes.cpp
void get_explanation(Services& services, const Call& call);
void list_steps(Services& services, const Call& call);
void list_attempts(Services& services, const Call& call);
void get_activity(Services& services, const Call& call);
void get_events(Services& services, const Call& call);

// web_routes.cpp
void get_web_file(Services& services, const Call& call);
void issue_ticket(Services& services, const Call& call);
void redeem_ticket(Services& services, const Call& call);

// openapi.cpp
void get_openapi(Services& services, const Call& call);

/// One row of the router's table.
struct RouteFacts {
  std::string_view method;
  std::string_view path;
  std::string_view parameters;
  /// The tokens that may call it; none if it needs no token.
  std::vector<net::Role> roles;
};
std::vector<RouteFacts> list_routes();

/// Checks each request's token and parameters, and hands it to its route.
net::HttpHandlers api_handlers(Services& services);

}  // namespace dorami::server
