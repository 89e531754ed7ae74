#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "client/api.hpp"
#include "client/cli/console.hpp"

namespace dorami::cli {

enum class Order : std::uint8_t { as_they_end, of_inputs };

/// Shows what one job does. The methods that wait ride out an outage of any length.
class Follower {
 public:
  Follower(client::Api& api, Console& console, JobId job) : api_(api), console_(console), job_(job) {}

  /// Outputs on standard output; for a failed task also its log and its error, on standard error.
  void print(const PackedItem& item, std::string_view bytes);

  /// Prints each result until the job ends, and returns its last status.
  JobStatus print_results(Order order);

  struct Outcome {
    JobStatus job;
    /// Empty if the task was cancelled.
    std::optional<TaskResult> result;
  };
  /// Passes on the streams of a job's first task as they come, and prints the results of any that it spawns. A failed
  /// attempt's output is no part of the result and could not be taken back, so with `retries` the output waits for the
  /// task's end.
  Outcome stream_task(std::uint32_t retries);

  /// Returns the status at the job's end, or at the Api's deadline.
  JobStatus wait();

 private:
  void print(const TaskResult& result);
  void tell(const Setback& setback);

  client::Api& api_;
  Console& console_;
  JobId job_;
};

/// Says what went wrong, if anything did, and returns the exit code for a job that has ended.
int conclude(const JobStatus& job, Console& console);

}  // namespace dorami::cli
