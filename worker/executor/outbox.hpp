#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "serialization/wire.hpp"
#include "worker/executor/window.hpp"

namespace dorami::exec {

using Report = std::variant<wire::Piece, wire::Spawn, wire::Checkpoint, wire::Finished>;

/// The durable reports that no Ack has covered, in order.
class Outbox {
 public:
  /// Whether it takes a Piece or a Checkpoint now. A Spawn or a Finished never waits.
  [[nodiscard]] bool has_room() const { return window_.has_room(); }
  /// Roughly the memory that it holds.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t unsent_bytes() const { return unsent_bytes_; }

  void add(Report&& report);
  /// Appends the reports that this link has not carried, and a Mark after them.
  void send(std::vector<wire::FromWorker>& messages, TimePoint now);
  /// Takes out the next report that an Ack of `serial` covers.
  std::optional<Report> pop_acknowledged(std::uint64_t serial, TimePoint now);
  /// For a new link: discards the reports of some attempts, and will send the others again.
  void rewind(const std::function<bool(Fence)>& discard);

 private:
  struct Kept {
    Report report;
    std::uint64_t mark = 0;
    TimePoint sent;
  };

  void release(const Report& report);

  std::deque<Kept> kept_;
  /// How many at the front of `kept_` this link has carried.
  std::size_t sent_ = 0;
  std::uint64_t marks_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t unsent_bytes_ = 0;
  Window window_;
};

}  // namespace dorami::exec
