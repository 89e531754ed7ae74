#pragma once
#include "coordinator/server/call.hpp"
#include "serialization/json.hpp"
#include "serialization/packed.hpp"

namespace dorami::server {

/// A page of results or of a feed, in the form that the call asks for.
template <class Page>
net::Response page_response(const Call& call, Page page) {
  if (!call.flag("packed")) return json_response(to_json(page));
  // Whoever follows a stream needs the whole result to finish it.
  const Successes successes = call.text("streams").empty() ? Successes::folded : Successes::whole;
  return {.headers = {{"content-type", "application/octet-stream"}, {"x-content-type-options", "nosniff"}},
          .body = pack(std::move(page), successes)};
}

}  // namespace dorami::server
