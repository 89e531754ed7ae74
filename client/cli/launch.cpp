#include "client/cli/launch.hpp"

#include <fmt/core.h>

#include <mutex>

#include "client/cli/connection.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/interrupt.hpp"
#include "common/command_line.hpp"

namespace dorami::cli {
namespace {

class Launch {
 public:
  Launch(const Arguments& arguments, Console& console)
      : arguments_(arguments), console_(console), api_(connect(arguments, console)) {}

  int run(client::LocalJob job, client::InputList* inputs, const std::function<int(Follower&)>& watch) {
    apply_options(job);
    if (arguments_.has(dry_run_option)) {
      print_commands(job.submission, inputs, console_);
      return 0;
    }
    const OnInterrupt interrupt([this] {
      Console own;
      // Waits for a submit that is under way, and is never unlocked, so that none starts afterwards.
      submitting_.lock();
      if (submitted_) return cancel(own, "interrupted");
      own.note("interrupted; no job was submitted");
    });
    if (inputs != nullptr) client::attach_inputs(api_, job, *inputs);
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
    for (const auto& [option, setting] : arguments_.settings) {
      if (!option->job_key.empty()) set_job_option(job.submission.spec, option->job_key, setting.field());
    }
    for (const StepSpec& step : job.submission.spec.steps) check_command(step);
    for (const std::string& path : arguments_.values(file_option)) job.bundle.add(path);
  }

  void submit(const std::string& body) {
    {
      const std::scoped_lock lock(submitting_);
      const JobId job = client::submit(api_, body);
      submitted_ = {job, api_.access()};
    }
    if (!api_.access().may_discover) return;
    try {
      client::remember_last_job(api_.token(), to_string(submitted_->job));
    } catch (const Error& error) {
      if (arguments_.has(detach_option)) console_.note(fmt::format("`last` will not name this job: {}", error.what()));
    }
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

int launch(const Arguments& arguments, Console& console, client::LocalJob job, client::InputList* inputs,
           const std::function<int(Follower&)>& watch) {
  return Launch(arguments, console).run(std::move(job), inputs, watch);
}

}  // namespace dorami::cli
