#pragma once
#include <memory>
#include <string>
#include <vector>

#include "coordinator/core/core.hpp"

namespace dorami::server {

/// What is true at the moment of a scrape.
struct Readings {
  core::Backlog backlog;
  std::vector<WorkerStatus> workers;
  std::uint64_t store_bytes = 0;
  bool store_writable = true;
  bool is_leader = true;
};

/// docs/metrics.md lists them. No label grows with jobs or tasks.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  /// Takes the counts out of `tally`.
  void add(core::Tally& tally);
  void add_commit(Duration took);
  void add_failed_commit();
  void add_term();
  /// In Prometheus's text format.
  [[nodiscard]] std::string render(const Readings& readings) const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace dorami::server
