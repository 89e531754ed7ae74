#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "coordinator/server/services.hpp"

namespace dorami::server {
namespace {

using net::Role;

constexpr std::optional<Role> anyone;

struct Entry {
  std::string_view method;
  /// A "*" stands for one segment.
  std::string_view path;
  /// The least token that it takes.
  std::optional<Role> needs;
  Route route;
  /// Comma-separated.
  std::string_view parameters = {};
  std::uint64_t largest_body = 4 * KiB;
};

constexpr std::array routes{
    Entry{"POST", "/v1/jobs", Role::admin, submit_job, "wait", limits::request_body},
    Entry{"GET", "/v1/jobs/*/feed", Role::viewer, get_feed, "after,packed,streams,task,wait"},
    Entry{"GET", "/v1/jobs/*/results", Role::viewer, get_results, "after,limit,packed,state,wait"},
    Entry{"GET", "/v1/jobs/*", Role::viewer, get_job, "wait"},
    Entry{"GET", "/v1/jobs", Role::viewer, list_jobs, "after,limit"},
    Entry{"GET", "/v1/jobs/*/tasks/*/*/output", Role::viewer, get_stream, "offset"},
    Entry{"GET", "/v1/jobs/*/tasks/*/*/log", Role::viewer, get_stream, "offset"},
    Entry{"GET", "/v1/jobs/*/tasks/*/*/files", Role::viewer, get_stream, "offset"},
    Entry{"GET", "/v1/jobs/*/setup", Role::admin, get_task_setup, "task"},
    Entry{"GET", "/v1/jobs/*/bundle", Role::admin, get_bundle, "offset"},
    Entry{"GET", "/v1/jobs/*/explain", Role::viewer, get_explanation, "task"},
    Entry{"GET", "/v1/jobs/*/steps", Role::viewer, list_steps, "after,limit"},
    Entry{"GET", "/v1/jobs/*/attempts", Role::viewer, list_attempts, "after,last"},
    Entry{"PATCH", "/v1/jobs/*", Role::admin, change_job},
    Entry{"POST", "/v1/jobs/*/cancel", Role::admin, cancel_job},
    Entry{"POST", "/v1/jobs/*/pause", Role::admin, pause_job},
    Entry{"POST", "/v1/jobs/*/resume", Role::admin, resume_job},
    Entry{"POST", "/v1/jobs/*/retry", Role::admin, retry_job},
    Entry{"DELETE", "/v1/jobs/*", Role::admin, delete_job},
    Entry{"PUT", "/v1/schedules/*", Role::admin, put_schedule, "", limits::request_body},
    Entry{"GET", "/v1/schedules", Role::viewer, list_schedules, "after,limit"},
    Entry{"GET", "/v1/schedules/*", Role::viewer, get_schedule},
    Entry{"POST", "/v1/schedules/*/pause", Role::admin, pause_schedule},
    Entry{"POST", "/v1/schedules/*/resume", Role::admin, resume_schedule},
    Entry{"POST", "/v1/schedules/*/trigger", Role::admin, trigger_schedule},
    Entry{"DELETE", "/v1/schedules/*", Role::admin, delete_schedule},
    Entry{"POST", "/v1/uploads", Role::admin, start_upload},
    Entry{"PUT", "/v1/uploads/*/inputs/*", Role::admin, upload_inputs, "", limits::upload_part},
    Entry{"PUT", "/v1/uploads/*/files/*", Role::admin, upload_files, "", limits::upload_part},
    Entry{"GET", "/v1/workers", Role::viewer, list_workers},
    Entry{"POST", "/v1/workers/*/drain", Role::admin, drain_worker, "grace"},
    Entry{"POST", "/v1/tokens/*/rotate", Role::admin, rotate_token, "overlap"},
    Entry{"GET", "/v1/events", Role::viewer, get_events, "after,follow,job,last,tasks"},
    Entry{"GET", "/v1/activity", Role::viewer, get_activity, "after"},
    Entry{"POST", "/v1/tickets", Role::viewer, issue_ticket},
    Entry{"POST", "/v1/tickets/redeem", anyone, redeem_ticket},
    Entry{"GET", "/v1/openapi.json", Role::viewer, get_openapi},
    Entry{"GET", "/v1/backup", Role::admin, get_backup},
    Entry{"GET", wire::link_path, Role::worker, open_link},
    Entry{"GET", "/metrics", Role::metrics, get_metrics},
    Entry{"GET", "/healthz", anyone, get_health},
    Entry{"GET", "/readyz", anyone, get_readiness},
    Entry{"GET", "", anyone, get_web_file},
    Entry{"GET", "/ui/*", anyone, get_web_file},
};

bool matches(std::string_view pattern, const std::vector<std::string>& path) {
  for (const std::string& segment : path) {
    if (pattern.empty()) return false;
    pattern.remove_prefix(1);
    const std::string_view expected = pattern.substr(0, pattern.find('/'));
    if (expected != "*" && expected != segment) return false;
    pattern.remove_prefix(expected.size());
  }
  return pattern.empty();
}

bool allows(Role needed, Role role) {
  return role == needed || role == Role::admin || (role == Role::viewer && needed == Role::metrics);
}

const Entry* find_route(const net::Request& request) {
  const auto* const found = std::ranges::find_if(
      routes, [&](const Entry& entry) { return entry.method == request.method && matches(entry.path, request.path); });
  return found == routes.end() ? nullptr : found;
}

net::Response no_route(const net::Request& request) {
  std::string methods;
  for (const Entry& entry : routes) {
    if (matches(entry.path, request.path)) methods += fmt::format("{}{}", methods.empty() ? "" : ", ", entry.method);
  }
  if (methods.empty()) return problem_for(Error(Fault::not_found, "there is no such route; docs/api.md lists them"));
  net::Response response = problem_response(405, fmt::format("this route takes {}, not {}", methods, request.method));
  response.headers["allow"] = methods;
  return response;
}

std::uint64_t admit(const Services& services, const net::Request& request) {
  const Entry* entry = find_route(request);
  if (entry != nullptr && !entry->needs) return entry->largest_body;
  // Before the token, which may be newer than a standby knows: a worker gives up on a refusal, and moves on after this.
  if (entry == nullptr || entry->route != get_metrics) services.engine.require_lead();
  const Role role = services.access.role_of(request.headers, net::wall_now());
  if (entry == nullptr) return 64 * KiB;
  if (!allows(*entry->needs, role)) {
    throw Error(Fault::forbidden,
                fmt::format("the {} token may not do this: use the {} token", name_of(role), name_of(*entry->needs)));
  }
  const std::vector<std::string_view> known = split(entry->parameters, ',');
  for (const auto& [parameter, value] : request.query) {
    if (std::ranges::find(known, parameter) != known.end()) continue;
    throw Error(Fault::bad_input,
                fmt::format("unknown parameter {}; this route takes {}", parameter,
                            entry->parameters.empty() ? "none" : entry->parameters),
                parameter);
  }
  return entry->largest_body;
}

}  // namespace

std::vector<RouteFacts> list_routes() {
  std::vector<RouteFacts> all;
  for (const Entry& entry : routes) {
    RouteFacts& facts = all.emplace_back(RouteFacts{entry.method, entry.path, entry.parameters});
    for (const Role role : {Role::admin, Role::worker, Role::viewer, Role::metrics}) {
      if (entry.needs && allows(*entry.needs, role)) facts.roles.push_back(role);
    }
  }
  return all;
}

net::HttpHandlers api_handlers(Services& services) {
  return {.admit = [&services](const net::Request& request) { return admit(services, request); },
          .handle =
              [&services](const std::shared_ptr<net::Exchange>& exchange) {
                const Entry* entry = find_route(exchange->request());
                if (entry == nullptr) return exchange->respond(no_route(exchange->request()));
                entry->route(services, Call(exchange));
              },
          .refuse = problem_for};
}

}  // namespace dorami::server
