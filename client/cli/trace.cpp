#include <fcntl.h>
#include <fmt/core.h>

#include "client/cli/observe_commands.hpp"
#include "client/cli/wording.hpp"
#include "client/trace_writer.hpp"

namespace dorami::cli {

int write_trace(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const auto job = api.get<JobStatus>(client::job_route(find_job(api, arguments.operands[0])));
  const std::string name =
      arguments.has(trace_output_option) ? arguments.text(trace_output_option) : to_string(job.id) + ".trace.json";
  const Fd file = name == "-" ? Fd() : open_file(name, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  client::TraceWriter trace(
      job, [&](std::string_view bytes) { file ? write_all(file.get(), bytes, name) : console.out(bytes); });
  std::uint64_t count = 0;
  std::optional<double> age_ms;
  for_each_page<AttemptPage>(api, client::job_route(job.id) + "/attempts", [&](AttemptPage& page) {
    count += page.items.size() + page.running.size();
    // A job that runs fast could stay ahead for ever, so the trace ends about where it stood at the start.
    if (!age_ms) age_ms = page.age_ms;
    const bool is_far_enough = !has_ended(job.state) && !page.items.empty() && page.items.back().ended_ms > *age_ms;
    trace.add(std::move(page.items));
    trace.add(std::move(page.running));
    if (is_far_enough || !page.next) trace.finish(page.age_ms);
    return !is_far_enough;
  });
  if (file) console.note(fmt::format("wrote {} to {}; open it in Perfetto", counted(count, "attempt"), name));
  if (!has_ended(job.state))
    console.note(fmt::format("job {} has not ended; this is its trace so far", to_string(job.id)));
  return 0;
}

}  // namespace dorami::cli
