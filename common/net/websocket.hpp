#pragma once
#include <memory>

#include "common/net/http.hpp"
#include "common/net/link.hpp"
#include "common/net/stream.hpp"

namespace dorami::net {

/// Whether a request with these headers asks for a WebSocket of the version that we speak.
bool asks_for_link(const Headers& headers);
/// Answers such a request, which has been read from `stream`.
std::unique_ptr<Link> accept_link(Loop& loop, std::unique_ptr<Stream> stream, const Headers& headers,
                                  LinkEvents events);

}  // namespace dorami::net
