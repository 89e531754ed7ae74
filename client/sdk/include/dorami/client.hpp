#pragma once
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <string>
#include <vector>

#include "dorami/json.hpp"

namespace dorami::inline sdk {

namespace detail {
struct Connection;
}

/// What a Client or a Job throws.
class ClientError : public std::runtime_error {
 public:
  ClientError(unsigned status, const std::string& message) : runtime_error(message), status_(status) {}
  /// As in HTTP: 400 for a bad job, 401 for a bad token, 404 for an unknown job, 503 when no coordinator answers.
  [[nodiscard]] unsigned status() const { return status_; }

 private:
  unsigned status_;
};

/// A task or a job did not succeed.
class TaskError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// How one task ended.
struct Result {
  std::string step;
  std::uint64_t index = 0;
  /// One of succeeded, failed, cancelled and skipped.
  std::string state;
  /// Text, or else JSON.
  std::string input;
  /// A handler's JSON, or the bytes that a command printed.
  std::string output;
  bool from_handler = false;
  /// Of a task that failed. `dorami logs` has the others.
  std::string log;
  std::string error;
  std::string worker;
  std::uint32_t attempts = 0;

  [[nodiscard]] bool ok() const { return state == "succeeded"; }
  /// Throws TaskError, with the end of the log, unless it succeeded.
  void check() const;

  /// The checked output. That of a command is read as JSON too, unless `Output` is std::string.
  template <class Output = std::string>
  [[nodiscard]] Output get() const {
    check();
    if constexpr (std::is_same_v<Output, std::string>) {
      if (!from_handler) return output;
    }
    return detail::from_json_text<Output>(output);
  }
};

struct Status {
  /// One of running, paused, succeeded, failed and cancelled.
  std::string state;
  /// Why its tasks can't start, or why it gave up.
  std::string reason;
  std::uint64_t total = 0, waiting = 0, running = 0, succeeded = 0, failed = 0, cancelled = 0, skipped = 0;

  [[nodiscard]] bool ok() const { return state == "succeeded"; }
};

enum class ResultOrder : std::uint8_t {
  /// By step, then index.
  of_inputs,
  /// As tasks end. Cancelled and skipped ones are left out.
  of_completion,
};

/// A submitted job, on its Client's connection. What waits for it rides out an outage of any length.
class Job {
 public:
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Status status() const;
  /// Returns when the job has ended, or when the time is up.
  Status wait(std::optional<std::chrono::milliseconds> timeout = std::nullopt);
  /// Gives `take` each result once, as it comes, and returns when the job has ended. If `take` throws, the job goes on.
  Status results(const std::function<void(const Result&)>& take, ResultOrder order = ResultOrder::of_inputs);
  /// The same with outputs alone, which is far cheaper. Throws TaskError at a failed task, or if the job is cancelled.
  template <class Output = std::string, class Take>
  void outputs(Take take, ResultOrder order = ResultOrder::of_inputs) {
    successes([&](const Result& result) { take(result.get<Output>()); }, order);
  }
  void cancel();

 private:
  friend class Client;
  Job(std::shared_ptr<detail::Connection> connection, std::string id)
      : connection_(std::move(connection)), id_(std::move(id)) {}
  void successes(const std::function<void(const Result&)>& take, ResultOrder order);

  std::shared_ptr<detail::Connection> connection_;
  std::string id_;
};

/// A job of one step.
struct Work {
  std::vector<std::string> run;
  /// `run` is a program that calls dorami::serve, or any other handler.
  bool handler = false;
  /// Files and folders to ship, as with `--file`.
  std::vector<std::filesystem::path> files;
  /// The job's `name`, and further keys of its step, such as {{"retries", 3}, {"timeout", "1m"}}.
  boost::json::object options;
};

/// What is left empty is found as the command line finds it.
struct ClientOptions {
  /// Several are separated by commas.
  std::string url;
  std::filesystem::path token_file;
  std::string token;
  /// A local coordinator's folder.
  std::filesystem::path data;
  /// How long a call tries for while no coordinator leads.
  std::chrono::milliseconds outage = std::chrono::minutes(1);
};

/// Submits jobs. Each submit returns once the job is durable, and makes one job however often it is tried. One thread
/// at a time may use a Client and its Jobs.
class Client {
 public:
  explicit Client(const ClientOptions& options = {});

  /// One task, or one for each of the `inputs` or `range` among its options.
  Job submit(const Work& work);
  /// A YAML or JSON job file.
  Job submit_file(const std::filesystem::path& file);
  [[nodiscard]] Job job(const std::string& id) const { return {connection_, id}; }

  /// One task for each of `inputs`, which may be lazy and of any length: they are uploaded part by part.
  template <std::ranges::input_range Inputs>
  Job map(const Work& work, Inputs&& inputs) {
    constexpr bool are_text = std::is_convertible_v<std::ranges::range_reference_t<Inputs>, std::string_view>;
    auto at = std::ranges::begin(inputs);
    return submit_each(work, are_text, [&](std::string& input) {
      if (at == std::ranges::end(inputs)) return false;
      if constexpr (are_text) {
        input = *at;
      } else {
        input = detail::json_text<std::ranges::range_value_t<Inputs>>(*at);
      }
      ++at;
      return true;
    });
  }

 private:
  /// `next` gives an input, as text or else as JSON, or returns false.
  Job submit_each(const Work& work, bool are_text, const std::function<bool(std::string&)>& next);

  std::shared_ptr<detail::Connection> connection_;
};

}  // namespace dorami::inline sdk
