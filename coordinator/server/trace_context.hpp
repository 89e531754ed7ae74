#pragma once
#include "common/net/http.hpp"
#include "common/spec.hpp"

namespace dorami::server {

/// Gives a request's W3C `traceparent` and `tracestate` to each step that sets no TRACEPARENT itself, as the variables
/// TRACEPARENT and TRACESTATE. One that is malformed is passed over, as that standard asks.
void pass_trace_context(const net::Headers& headers, JobSpec& job);

}  // namespace dorami::server
