#pragma once
#include <string>

#include "coordinator/core/state.hpp"

/// Workers joining, being heard from, and being given up.
namespace dorami::core {

/// A worker from before the restart, which has the worker timeout to come back.
void await_member(State& state, stored::Member member);
void put_on_probation(State& state, LinkId link);

void on_hello(State& state, LinkId link, wire::Hello hello);
/// Its Welcome has gone out.
void admit(State& state, Worker& worker);
void on_pong(State& state, Worker& worker, std::uint64_t serial);
/// Forgets its link, which is closed or is to be.
void detach(State& state, Worker& worker);
void give_up(State& state, Worker& worker, std::string why);

/// Sends the pings that are due, and gives up the workers whose time has run out.
void tick_members(State& state);

}  // namespace dorami::core
