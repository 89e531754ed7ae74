#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "common/insights.hpp"
#include "common/version.hpp"
#include "coordinator/server/json_schema.hpp"
#include "coordinator/server/services.hpp"
#include "serialization/job_json.hpp"
#include "serialization/schema_key.hpp"

/// The OpenAPI document. Routes, parameters and tokens come from the router's table, answers from the views' field
/// lists, and a job from the job file's schema. What is written here is only what none of those knows.
namespace dorami::server {
namespace {

using boost::json::array;
using boost::json::object;

constexpr std::string_view json_type = "application/json";
constexpr std::string_view bytes_type = "application/octet-stream";

struct Body {
  /// Of an answer.
  unsigned status = 0;
  /// Empty if there is none.
  std::string_view type;
  object schema;
};

struct Operation {
  /// The method and the path, as in the router's table.
  std::string route;
  std::string_view id;
  std::string_view summary;
  std::vector<Body> answers;
  Body request = {};
  std::vector<std::string_view> headers = {};
};

struct Parameter {
  std::string_view name;
  std::string_view type;
  std::string_view meaning;
};

constexpr auto known_parameters = std::to_array<Parameter>({
    {"after", "string", "A cursor: the `next` of the page before, or an event's `id`."},
    {"follow", "boolean", "False ends the stream with the events that there are now."},
    {"grace", "string", "How long its tasks may run on, such as 1m."},
    {"job", "string", "Only this job's."},
    {"last", "integer", "Begins so many from the end."},
    {"limit", "integer", "The most in a page, up to 1,000."},
    {"offset", "integer", "The first byte."},
    {"overlap", "string", "How long the old token still works, such as 1h."},
    {"packed", "boolean", "Answers in the compact form: a line of JSON, and then bytes."},
    {"state", "string", "Only these states, with commas between."},
    {"streams", "string", "The streams to give pieces of: output, log or both."},
    {"task", "string", "As step/index."},
    {"tasks", "boolean", "Also the events of tasks."},
    {"wait", "string", "How long the answer may be held back, such as 30s. For a submit, `true` waits for the job."},
    {"Idempotency-Key", "string", "The same key gives the same job."},
    {"Last-Event-ID", "string", "In place of `after`."},
    {"traceparent", "string", "W3C Trace Context, which reaches the job's tasks."},
    {"tracestate", "string", "Goes with `traceparent`."},
});

/// The name of a path's variable, by the segment before it.
constexpr auto variable_after = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"jobs", "id"},
    {"uploads", "id"},
    {"tasks", "step"},
    {"*", "index"},
    {"tokens", "role"},
    {"inputs", "first"},
    {"files", "offset"},
});

/// The job file's schema, less what names files on the client's machine, and with uploads in its place.
void add_job_schemas(Schemas& schemas) {
  object job =
      boost::json::parse(boost::replace_all_copy(job_schema(), "#/definitions/", "#/components/schemas/")).as_object();
  for (const auto& [name, definition] : job.at("definitions").as_object()) schemas.named[name] = definition;
  job.erase("definitions");
  job.erase("$schema");
  object& keys = job.at("properties").as_object();
  keys["files"] = schemas.of<std::vector<FileSpec>>();
  schemas.named.at("FileSpec").as_object()["required"] = array{"path", "size", "sha256"};
  keys["files_base64"] = object{
      {"type", "string"},
      {"contentEncoding", "base64"},
      {"maxLength", (largest_inline_bundle + 2) / 3 * 4},
      {"description", fmt::format("The bytes of its files, end to end, in place of an upload of them. At most {}.",
                                  format_size(largest_inline_bundle))}};
  keys["upload"] = object{{"type", "string"}, {"description", "The upload that holds its files or inputs."}};
  object& step = schemas.named.at("step").at("properties").as_object();
  for (const char* local : {"csv", "jsonl", "columns", "encoding"}) step.erase(local);
  step["inputs"] = boost::json::parse(R"({"description": "One task for each, or for so many of the upload's.",
      "type": ["array", "object"], "required": ["uploaded"], "properties": {"uploaded": {"type": "integer"}}})");
  schemas.named["Job"] = std::move(job);

  object changes;
  for (const auto& key : schema::change_keys()) changes[key.name] = boost::json::parse(fmt::format("{{{}}}", key.type));
  schemas.named["JobChange"] = object{{"type", "object"}, {"additionalProperties", false}, {"properties", changes}};
}

/// The answer to a submit that waits: one object with the fields of two views.
object ended_job_schema(Schemas& schemas) {
  schemas.of<JobStatus>();
  schemas.of<FirstResults>();
  object both = schemas.named.at("JobStatus").as_object();
  for (const auto& [key, field] : schemas.named.at("FirstResults").at("properties").as_object()) {
    both.at("properties").as_object()[key] = field;
    both.at("required").as_array().emplace_back(key);
  }
  schemas.named.erase("FirstResults");
  schemas.named["EndedJob"] = std::move(both);
  return Schemas::reference("EndedJob");
}

std::vector<Operation> list_operations(Schemas& schemas) {
  const auto json = [](object schema, unsigned status = 200) { return Body{status, json_type, std::move(schema)}; };
  const Body status = json(schemas.of<JobStatus>());
  const Body schedule = json(schemas.of<ScheduleStatus>());
  const Body created = json(schemas.of<Created>(), 201);
  const Body token = json(schemas.of<RotatedToken>());
  const Body job = json(Schemas::reference("Job"));
  const Body bytes{200, bytes_type};
  const Body text{200, "text/plain"};
  const Body nothing{204};
  const object event_stream{{"type", "string"}, {"contentSchema", schemas.of<Event>()}};
  return {
      {"POST /v1/jobs",
       "submitJob",
       "Submits a job, or makes its schedule",
       {created, json(ended_job_schema(schemas)), schedule},
       job,
       {"Idempotency-Key", "traceparent", "tracestate"}},
      {"GET /v1/jobs", "listJobs", "Jobs, newest first", {json(schemas.of<JobList>())}},
      {"GET /v1/jobs/*", "getJob", "A job's status", {status}},
      {"PATCH /v1/jobs/*",
       "changeJob",
       "Changes a job's priority or limits",
       {status},
       json(Schemas::reference("JobChange"))},
      {"DELETE /v1/jobs/*", "deleteJob", "Removes a job that has ended", {nothing}},
      {"POST /v1/jobs/*/cancel", "cancelJob", "Stops a job", {status}},
      {"POST /v1/jobs/*/pause", "pauseJob", "Starts no more of a job's tasks", {status}},
      {"POST /v1/jobs/*/resume", "resumeJob", "Lets a paused job go on", {status}},
      {"POST /v1/jobs/*/retry", "retryJob", "Runs what did not succeed of a job that has ended", {status}},
      {"GET /v1/jobs/*/results", "listResults", "Results, by step and index", {json(schemas.of<ResultPage>()), bytes}},
      {"GET /v1/jobs/*/feed", "getFeed", "What happened to a job, in order", {json(schemas.of<FeedPage>()), bytes}},
      {"GET /v1/jobs/*/steps", "listSteps", "Steps, with their needs and counts", {json(schemas.of<StepList>())}},
      {"GET /v1/jobs/*/attempts", "listAttempts", "Attempts, with their times", {json(schemas.of<AttemptPage>())}},
      {"GET /v1/jobs/*/explain",
       "explain",
       "Why tasks wait, and how one was placed",
       {json(schemas.of<Explanation>())}},
      {"GET /v1/jobs/*/tasks/*/*/output", "getOutput", "An ended task's standard output", {bytes}},
      {"GET /v1/jobs/*/tasks/*/*/log", "getLog", "An ended task's standard error", {bytes}},
      {"GET /v1/jobs/*/tasks/*/*/files", "getFiles", "What an ended task collected", {bytes}},
      {"GET /v1/jobs/*/setup", "getSetup", "What a task's next attempt would start from", {bytes}},
      {"GET /v1/jobs/*/bundle", "getBundle", "A job's shipped files, end to end", {bytes}},
      {"GET /v1/schedules", "listSchedules", "Schedules, by name", {json(schemas.of<ScheduleList>())}},
      {"GET /v1/schedules/*", "getSchedule", "A schedule's status", {schedule}},
      {"PUT /v1/schedules/*", "putSchedule", "Makes or updates a schedule", {schedule}, job},
      {"DELETE /v1/schedules/*", "deleteSchedule", "Removes a schedule", {nothing}},
      {"POST /v1/schedules/*/pause", "pauseSchedule", "Stops a schedule's runs", {schedule}},
      {"POST /v1/schedules/*/resume", "resumeSchedule", "Lets a paused schedule go on", {schedule}},
      {"POST /v1/schedules/*/trigger", "triggerSchedule", "Runs a schedule now", {created}, {}, {"Idempotency-Key"}},
      {"POST /v1/uploads", "startUpload", "Starts an upload for a job", {created}},
      {"PUT /v1/uploads/*/inputs/*", "uploadInputs", "Adds inputs, each ended by a NUL byte", {nothing}, bytes},
      {"PUT /v1/uploads/*/files/*", "uploadFiles", "Adds bytes of files", {nothing}, bytes},
      {"GET /v1/workers", "listWorkers", "Workers, by name", {json(schemas.of<WorkerList>())}},
      {"POST /v1/workers/*/drain", "drainWorker", "Lets a worker finish and exit", {nothing}},
      {"GET /v1/events",
       "getEvents",
       "Server-sent events, each with an Event as its data",
       {{200, "text/event-stream", event_stream}},
       {},
       {"Last-Event-ID"}},
      {"GET /v1/activity", "getActivity", "Recent throughput, backlog and round trips", {json(schemas.of<Activity>())}},
      {"POST /v1/tokens/*/rotate", "rotateToken", "Replaces a role's token", {token}},
      {"POST /v1/tickets",
       "issueTicket",
       "A ticket that stands for the caller's token, once",
       {json(schemas.of<Ticket>(), 201)}},
      {"POST /v1/tickets/redeem",
       "redeemTicket",
       "The token that a ticket stands for",
       {token},
       json(schemas.of<Ticket>())},
      {"GET /v1/backup", "getBackup", "A copy of the store", {{200, "application/vnd.sqlite3"}}},
      {"GET /v1/openapi.json", "getOpenApi", "This document", {json({})}},
      {fmt::format("GET {}", wire::link_path), "openLink", "A worker's WebSocket", {{101}}},
      {"GET /metrics", "getMetrics", "Prometheus metrics", {text}},
      {"GET /healthz", "getHealth", "Answers while the process serves", {text}},
      {"GET /readyz", "getReadiness", "Answers while it also takes new jobs", {text}},
      {"GET ", "getPage", "The web page", {{200, "text/html"}}},
      {"GET /ui/*", "getPageFile", "A file of the web page", {{200, "*/*"}}},
  };
}

object parameter_named(std::string_view name, std::string_view place) {
  const auto* const known = std::ranges::find(known_parameters, name, &Parameter::name);
  const bool is_known = known != known_parameters.end() && place != "path";
  object parameter{{"name", name}, {"in", place}, {"required", place == "path"}};
  parameter["schema"].emplace_object()["type"] = is_known ? known->type : "string";
  if (is_known) parameter["description"] = known->meaning;
  return parameter;
}

/// Adds its variables to `parameters`.
std::string path_template(std::string_view pattern, array& parameters) {
  std::string path;
  const auto segments = split(pattern, '/');
  for (std::size_t at = 1; at < segments.size(); ++at) {
    const auto* const named =
        std::ranges::find(variable_after, segments[at - 1], [](const auto& one) { return one.first; });
    const std::string_view name = named == variable_after.end() ? "name" : named->second;
    path += segments[at] == "*" ? fmt::format("/{{{}}}", name) : fmt::format("/{}", segments[at]);
    if (segments[at] == "*") parameters.push_back(parameter_named(name, "path"));
  }
  return path.empty() ? "/" : path;
}

/// Two bodies of one type are alternatives.
void add_content(object& holder, const Body& body) {
  if (body.type.empty()) return;
  object& content = holder.emplace("content", object()).first->value().as_object();
  const auto [entry, is_new] = content.emplace(body.type, object());
  boost::json::value& schema = entry->value().as_object()["schema"];
  if (is_new) {
    schema = body.schema;
  } else {
    array both{schema, body.schema};
    schema.emplace_object()["anyOf"] = std::move(both);
  }
}

object describe_operation(const Operation& operation, array parameters, Schemas& schemas) {
  for (const std::string_view header : operation.headers) parameters.push_back(parameter_named(header, "header"));
  object responses;
  for (const Body& answer : operation.answers) {
    object& response = responses.emplace(std::to_string(answer.status), object()).first->value().as_object();
    response["description"] = net::status_title(answer.status);
    add_content(response, answer);
  }
  object& refusal = responses["default"].emplace_object();
  refusal["description"] = "A refusal. A 503 is worth trying again.";
  add_content(refusal, {0, "application/problem+json", schemas.of<Problem>()});
  object described{{"operationId", operation.id},
                   {"summary", operation.summary},
                   {"parameters", std::move(parameters)},
                   {"responses", std::move(responses)}};
  if (!operation.request.type.empty()) {
    object& request = described["requestBody"].emplace_object();
    request["required"] = true;
    add_content(request, operation.request);
  }
  return described;
}

std::string openapi_document() {
  Schemas schemas;
  add_job_schemas(schemas);
  const std::vector<Operation> operations = list_operations(schemas);
  object paths;
  for (const RouteFacts& route : list_routes()) {
    const auto operation =
        std::ranges::find(operations, fmt::format("{} {}", route.method, route.path), &Operation::route);
    if (operation == operations.end()) continue;
    array parameters;
    const std::string path = path_template(route.path, parameters);
    for (const std::string_view name : split(route.parameters, ',')) {
      if (!name.empty()) parameters.push_back(parameter_named(name, "query"));
    }
    object described = describe_operation(*operation, std::move(parameters), schemas);
    array& security = described["security"].emplace_array();
    for (const net::Role role : route.roles) security.emplace_back(object()).as_object()[name_of(role)] = array();
    paths.emplace(path, object()).first->value().as_object()[lower_case(route.method)] = std::move(described);
  }
  object tokens;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<net::Role>>([&](auto role) {
    tokens[role.name] =
        object{{"type", "http"}, {"scheme", "bearer"}, {"description", fmt::format("{}.token", role.name)}};
  });
  return boost::json::serialize(
      object{{"openapi", "3.1.0"},
             {"info", object{{"title", "Dorami"}, {"version", version()}}},
             {"paths", std::move(paths)},
             {"components", object{{"schemas", std::move(schemas.named)}, {"securitySchemes", std::move(tokens)}}}});
}

}  // namespace

void get_openapi(Services&, const Call& call) {
  static const std::string document = openapi_document();
  call.respond(json_response(document));
}

}  // namespace dorami::server
