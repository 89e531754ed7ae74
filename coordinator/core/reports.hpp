#pragma once
#include "coordinator/core/state.hpp"

namespace dorami::core {

/// Acts on one message from a worker that has said Hello. Throws an Error, with nothing changed, if the message breaks
/// the protocol.
void on_report(State& state, Worker& worker, wire::FromWorker message);

}  // namespace dorami::core
