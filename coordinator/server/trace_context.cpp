#include "coordinator/server/trace_context.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace dorami::server {
namespace {

constexpr std::size_t traceparent_size = 55;
constexpr std::size_t longest_tracestate = 512;

bool is_traceparent(std::string_view text) {
  const auto is_hex = [](std::string_view part, std::size_t size) {
    return part.size() == size && part.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  const auto is_id = [&](std::string_view part, std::size_t size) {
    return is_hex(part, size) && part.find_first_not_of('0') != std::string_view::npos;
  };
  const auto parts = split(text, '-');
  // A later version may add fields.
  return parts.size() >= 4 && is_hex(parts[0], 2) && parts[0] != "ff" && is_id(parts[1], 32) && is_id(parts[2], 16) &&
         is_hex(parts[3], 2) && (parts.size() == 4 || parts[0] != "00");
}

}  // namespace

void pass_trace_context(const net::Headers& headers, JobSpec& job) {
  const auto parent = headers.find("traceparent");
  if (parent == headers.end() || !is_traceparent(parent->second)) return;
  const std::string known_fields = "00" + parent->second.substr(2, traceparent_size - 2);
  const auto state = headers.find("tracestate");
  const bool has_state = state != headers.end() && state->second.size() <= longest_tracestate &&
                         std::ranges::all_of(state->second, [](char c) { return c >= ' ' && c <= '~'; });
  for (StepSpec& step : job.steps) {
    if (step.env.try_emplace("TRACEPARENT", known_fields).second && has_state) step.env["TRACESTATE"] = state->second;
  }
}

}  // namespace dorami::server
