#pragma once
#include <string_view>

#include "coordinator/core/state.hpp"

/// What subscribers are told. An event goes out with the next commit, so none reports what a restart would undo.
namespace dorami::core {

void announce(State& state, EventType type, const Job& job, std::string_view detail = {});
void announce(State& state, EventType type, const Worker& worker, std::string_view detail = {});
/// It makes nothing unless someone watches the tasks of that job.
void announce(State& state, EventType type, const Flight& flight, const std::string& worker,
              std::string_view detail = {});

}  // namespace dorami::core
