#pragma once
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/core/effects.hpp"
#include "tests/sim/harness/world.hpp"

namespace dorami::sim {

/// `up` is towards the coordinator.
enum class Way : std::uint8_t { up, down };

/// The path between one worker's machine and the coordinator's.
class Route {
 public:
  /// As with TCP, what is sent meanwhile arrives once the way is open again.
  void block(Way way) { blocked_[number(way)] = true; }
  void unblock();
  void pass(Way way, Task arrival);

  Duration rtt{};
  /// The most that is added to each crossing.
  Duration jitter{};
  double bytes_per_second = 125e6;

 private:
  std::array<bool, 2> blocked_{};
  std::vector<Task> held_;
};

struct Packet {
  enum class Kind : std::uint8_t { open, frame, urgent_frame, close };
  Kind kind = Kind::frame;
  std::string bytes;
  /// Whoever has this has all that the sender had to say by then. Only the checks read it.
  TimePoint complete_as_of{};
};

class Connection;
using ConnectionPtr = std::shared_ptr<Connection>;

class Endpoint {
 public:
  virtual ~Endpoint() = default;
  virtual void arrive(const ConnectionPtr& connection, Packet packet) = 0;
};

/// Packets keep their order, but an urgent frame may overtake.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(World& world, Route& route, Endpoint& coordinator, Endpoint& worker)
      : world_(world), route_(route), ends_{&coordinator, &worker} {}

  void send(Way way, Packet packet);
  /// What is sent that way from now on arrives no sooner than this, as when a segment is lost again and again.
  void stall(Way way, Duration span);
  /// Loses all frames from now on, also those under way, and tells neither end.
  void sever() { severed_ = true; }

  /// Who dialled.
  std::string worker_name;
  std::string worker_boot;
  /// Set once the coordinator has accepted it.
  core::LinkId link{};

 private:
  World& world_;
  Route& route_;
  std::array<Endpoint*, 2> ends_;
  std::array<TimePoint, 2> last_arrival_{};
  bool severed_ = false;
};

}  // namespace dorami::sim
