#include "coordinator/server/call.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/log.hpp"
#include "serialization/json.hpp"

namespace dorami::server {

net::Response problem_response(unsigned status, std::string_view detail, std::string_view field) {
  Problem problem{std::string(net::status_title(status)), status, printable(detail)};
  if (!field.empty()) problem.field = printable(field);
  return {status, {{"content-type", "application/problem+json"}}, to_json(problem) + '\n'};
}

net::Response problem_for(const Error& error) {
  net::Response response = problem_response(net::status_of(error.fault()), error.what(), error.field());
  if (response.status == 500) log::error("{}", error.what());
  if (error.fault() == Fault::unauthenticated) response.headers["www-authenticate"] = "Bearer";
  return response;
}

net::Response bytes_response(std::string bytes) {
  return {200, {{"content-type", "application/octet-stream"}, {"x-content-type-options", "nosniff"}}, std::move(bytes)};
}

net::Response json_response(std::string json, unsigned status) {
  json += '\n';
  return {status, {{"content-type", "application/json"}}, std::move(json)};
}

JobId Call::id() const {
  const std::optional<JobId> id = parse_job_id(segment(2));
  if (!id) throw Error(Fault::not_found, fmt::format("there is no job {}", segment(2)));
  return *id;
}

std::string Call::text(std::string_view parameter) const {
  const auto found = request().query.find(parameter);
  return found == request().query.end() ? std::string() : found->second;
}

bool Call::flag(std::string_view parameter) const {
  if (!request().query.contains(parameter)) return false;
  const std::string value = text(parameter);
  if (value == "true" || value == "True" || value == "1") return true;
  if (value != "false" && value != "False" && value != "0") refuse(parameter, "true or false");
  return false;
}

std::optional<std::uint64_t> Call::number(std::string_view parameter) const {
  if (!request().query.contains(parameter)) return std::nullopt;
  const auto value = parse_integer<std::uint64_t>(text(parameter));
  if (!value) refuse(parameter, "a whole number");
  return value;
}

std::optional<Duration> Call::duration(std::string_view parameter) const {
  if (!request().query.contains(parameter)) return std::nullopt;
  try {
    return parse_duration(text(parameter));
  } catch (const Error&) {
    refuse(parameter, "a duration such as 30s");
  }
}

std::uint64_t Call::page_size() const {
  constexpr std::uint64_t largest = 1000;
  const std::uint64_t size = number("limit").value_or(largest);
  if (size == 0) refuse("limit", "1 or more");
  return std::min(size, largest);
}

bool Call::guard(const std::function<void()>& work) const {
  try {
    work();
    return true;
  } catch (const Error& error) {
    respond(problem_for(error));
    return false;
  }
}

Outcome Call::then(std::function<void(const Call&)> next) const {
  return [call = *this, next = std::move(next)](const std::optional<Error>& error) {
    if (error) return call.respond(problem_for(*error));
    call.guard([&] { next(call); });
  };
}

void Call::refuse(std::string_view parameter, std::string_view expected) const {
  throw Error(Fault::bad_input, fmt::format("{} must be {}, not \"{}\"", parameter, expected, text(parameter)),
              std::string(parameter));
}

}  // namespace dorami::server
