#pragma once
#include <deque>
#include <set>
#include <string>

#include "client/cli/console.hpp"
#include "common/views.hpp"

namespace dorami::cli {

/// Tells whoever waits for a job how it is going: a bar on a terminal, and anywhere the reason why it can't start.
class Progress {
 public:
  explicit Progress(Console& console);
  Progress(const Progress&) = delete;
  ~Progress();

  void update(const JobStatus& job);
  /// How long the next request may wait before the status is wanted again.
  [[nodiscard]] Duration next_wait() const;

 private:
  struct Sample {
    TimePoint time;
    std::uint64_t done = 0;
  };
  void explain(const JobStatus& job, TimePoint now);
  void draw(const JobStatus& job, TimePoint now);

  Console& console_;
  TimePoint started_;
  std::deque<Sample> samples_;
  std::string line_;
  std::set<std::string> explained_;
  /// When the job was first seen with its present reason.
  TimePoint held_since_ = never;
};

}  // namespace dorami::cli
