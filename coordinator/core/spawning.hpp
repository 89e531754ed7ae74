#pragma once
#include <optional>
#include <string>

#include "coordinator/core/state.hpp"

/// Tasks that add tasks.
namespace dorami::core {

/// Puts all that an attempt has spawned in the next commit, or none of it and returns why. Call it together with the
/// attempt's checkpoint or success.
std::optional<std::string> commit_spawns(State& state, Worker& worker, const Flight& flight);

}  // namespace dorami::core
