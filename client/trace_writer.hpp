#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/insights.hpp"

namespace dorami::client {

/// Writes attempts in the Trace Event Format, which Perfetto and Chromium open. Each worker is a process, with as many
/// rows as it had attempts at once. It holds the rows and no attempt, so a job of any size can pass through.
class TraceWriter {
 public:
  using Sink = std::function<void(std::string_view)>;

  TraceWriter(const JobStatus& job, Sink sink);
  /// Pages come in the order in which their attempts ended.
  void add(std::vector<AttemptView> attempts);
  void finish(double age_ms);

 private:
  /// Rows in which no two slices overlap, by the end of each one's last slice.
  struct Rows {
    std::string_view title;
    std::uint64_t process = 0;
    std::multimap<std::int64_t, std::uint64_t> ends;
  };
  struct Process {
    Rows slots;
    Rows outward;
    Rows homeward;
  };

  Process& process_of(const std::string& worker);
  std::uint64_t add_row(std::uint64_t process, std::string_view title);
  /// Leaves its `args` open.
  void begin_slice(Rows& rows, std::string_view name, std::string_view category, double from_ms, double to_ms);
  void add_attempt(const AttemptView& attempt);

  Sink sink_;
  std::string title_;
  /// Slices for travel triple a trace's size, so a large job has those times in each attempt's arguments alone.
  bool draws_travel_;
  std::string out_;
  std::map<std::string, Process> processes_;
  std::uint64_t last_id_ = 0;
};

}  // namespace dorami::client
