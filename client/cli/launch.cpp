#include "client/cli/launch.hpp"

#include <fmt/core.h>

#include <mutex>

#include "client/cli/connection.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/wording.hpp"
#include "common/command_line.hpp"
#include "common/cron.hpp"

namespace dorami::cli {
namespace {

class Launch {
 public:
  Launch(const Arguments& arguments, Console& console)
      : arguments_(arguments), console_(console), api_(connect(arguments, console)) {}

  int run(client::LocalJob job, const std::function<int(Follower&)>& watch) {
    apply_options(job);
    if (arguments_.has(dry_run_option)) {
      print_commands(std::move(job), console_);
      return 0;
    }
    if (job.submission.schedule) return schedule(std::move(job));
    const OnInterrupt interrupt([this] {
      Console own;
      // Waits for a submit that is under way, and is never unlocked, so that none starts afterwards.
      submitting_.lock();
      if (submitted_) return cancel(own, "interrupted");
      own.note("interrupted; no job was submitted");
    });
    submit(client::stage(api_, std::move(job)));
    if (!arguments_.has(detach_option)) return follow(watch);
    console_.line(to_string(submitted_->job));
    return 0;
  }

 private:
  struct Submitted {
    JobId job;
    client::Access access;
  };

  void apply_options(client::LocalJob& job) const {
    constexpr std::string_view schedule_prefix = "schedule.";
    std::optional<ScheduleSpec>& schedule = job.submission.schedule;
    for (const auto& [option, setting] : arguments_.settings) {
      const std::string_view key = option->job_key;
      if (key.starts_with(schedule_prefix)) {
        set_schedule_option(schedule ? *schedule : schedule.emplace(), key.substr(schedule_prefix.size()),
                            setting.field());
      } else if (!key.empty()) {
        set_job_option(job.submission.spec, key, setting.field());
      }
    }
    if (schedule && schedule->cron.empty())
      throw Error(Fault::bad_input, "a schedule needs --cron, as in '30 2 * * *'");
    if (schedule) check_schedule(*schedule);
    for (const StepSpec& step : job.submission.spec.steps) {
      check_command(step);
      check_template(step, step.key);
      check_template(step, step.dedup);
      for (const std::string& glob : step.collect) check_template(step, glob);
    }
    for (const std::string& path : arguments_.values(file_option)) job.bundle.add(path);
  }

  int schedule(client::LocalJob job) {
    const std::string name = job.submission.spec.name;
    if (name.empty()) throw Error(Fault::bad_input, "a schedule needs a --name, by which it is updated and removed");
    const ScheduleStatus status = client::submit_schedule(api_, name, client::stage(api_, std::move(job)));
    console_.line(arguments_.has(detach_option) ? status.name : describe(status));
    return 0;
  }

  void submit(const std::string& body) {
    {
      const std::scoped_lock lock(submitting_);
      const JobId job = client::submit(api_, body);
      submitted_ = {job, api_.access()};
    }
    const auto failure = remember_job(api_, submitted_->job);
    if (failure && arguments_.has(detach_option)) console_.note(*failure);
  }

  int follow(const std::function<int(Follower&)>& watch) {
    Follower follower(api_, console_, submitted_->job);
    try {
      const int code = watch(follower);
      console_.flush();
      return code;
    } catch (const ClosedPipe& closed) {
      cancel(console_, closed.what());
      throw;
    } catch (const Error& error) {
      if (error.fault() == Fault::not_found) throw;
      throw Error(error.fault(), fmt::format("{}. The job was not cancelled: see `dorami results {}`", error.what(),
                                             to_string(submitted_->job)));
    }
  }

  /// Has a connection of its own, since the other one may be in mid-request.
  void cancel(Console& console, std::string_view why) const {
    const std::string id = to_string(submitted_->job);
    try {
      client::Api api(submitted_->access);
      const auto job = from_json<JobStatus>(api.call("POST", client::job_route(submitted_->job) + "/cancel"));
      if (job.state != JobState::succeeded && job.state != JobState::failed) {
        console.note(fmt::format("{}; cancelled job {}", why, id));
      }
    } catch (const Error& error) {
      console.note(fmt::format("{0}, but job {1} may still run; try `dorami cancel {1}`: {2}", why, id, error.what()));
    }
  }

  const Arguments& arguments_;
  Console& console_;
  client::Api api_;
  std::mutex submitting_;
  std::optional<Submitted> submitted_;
};

}  // namespace

int launch(const Arguments& arguments, Console& console, client::LocalJob job,
           const std::function<int(Follower&)>& watch) {
  return Launch(arguments, console).run(std::move(job), watch);
}

}  // namespace dorami::cli
