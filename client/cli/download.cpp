#include "client/cli/download.hpp"

#include <fmt/core.h>

#include "client/cli/connection.hpp"
#include "client/cli/progress.hpp"
#include "client/collected_files.hpp"

namespace dorami::cli {

int download_files(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const auto job = api.get<JobStatus>(client::job_route(find_job(api, arguments.operands[0])));
  client::OutputFolder folder(arguments.operands[1]);
  client::CollectedFiles files(folder);
  const auto fetch = [&](const TaskResult& task) {
    try {
      api.download(client::task_route(job.id, task.step, task.index) + "/files", 0,
                   [&](std::string_view bytes) { files.take(bytes); });
      files.end_stream();
    } catch (const Error& error) {
      throw Error(error.fault(), fmt::format("task {}/{}: {}", task.step, task.index, error.what()));
    }
    console.status(counted(files.count(), "file"));
  };
  for_each_page<ResultPage>(api, client::job_route(job.id) + "/results?state=succeeded,failed", [&](ResultPage& page) {
    for (const TaskResult& task : page.items) {
      if (task.files_size > 0) fetch(task);
    }
    return true;
  });
  if (files.count() == 0) {
    console.note(
        fmt::format("job {} has collected no files; --collect GLOB names those to bring back", to_string(job.id)));
  } else {
    console.note(fmt::format("wrote {} ({}) to {}", counted(files.count(), "file"), format_size(files.size()),
                             arguments.operands[1]));
  }
  if (files.contested() > 0) {
    console.note(
        fmt::format("{} came from several tasks and differed, and the copy that was changed last is kept; to "
                    "keep all, put {{#}} in the files' names",
                    counted(files.contested(), "file")));
  }
  if (!has_ended(job.state)) console.note(fmt::format("job {} has not ended, so more may come", to_string(job.id)));
  return 0;
}

}  // namespace dorami::cli
