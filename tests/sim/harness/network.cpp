#include "tests/sim/harness/network.hpp"

#include <algorithm>
#include <utility>

namespace dorami::sim {

void Route::unblock() {
  blocked_ = {};
  for (const Task& arrival : std::exchange(held_, {})) arrival();
}

void Route::pass(Way way, Task arrival) {
  if (blocked_[number(way)]) return held_.push_back(std::move(arrival));
  arrival();
}

void Connection::stall(Way way, Duration span) {
  last_arrival_[number(way)] = std::max(last_arrival_[number(way)], world_.now() + span);
}

void Connection::send(Way way, Packet packet) {
  TimePoint arrival = world_.now() + route_.rtt / 2 + world_.random.up_to(route_.jitter);
  // TCP and TLS each take a round trip before the WebSocket's request can go.
  if (packet.kind == Packet::Kind::open && way == Way::up) arrival += 2 * route_.rtt;
  if (packet.kind != Packet::Kind::urgent_frame) {
    TimePoint& last = last_arrival_[number(way)];
    arrival = last =
        std::max(arrival, last) + scaled(1s, static_cast<double>(packet.bytes.size()) / route_.bytes_per_second);
  }
  Task deliver = [self = shared_from_this(), way, packet = std::move(packet)]() mutable {
    if (!self->severed_ || packet.kind == Packet::Kind::close)
      self->ends_[number(way)]->arrive(self, std::move(packet));
  };
  world_.after(arrival - world_.now(),
               [&route = route_, way, deliver = std::move(deliver)]() mutable { route.pass(way, std::move(deliver)); });
}

}  // namespace dorami::sim
