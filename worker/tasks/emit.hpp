#pragma once
#include <functional>

#include "worker/executor/events.hpp"

namespace dorami::tasks {

/// Takes an event for the executor. It must not call back into whatever gave it the event.
using Emit = std::function<void(exec::Event&&)>;

}  // namespace dorami::tasks
