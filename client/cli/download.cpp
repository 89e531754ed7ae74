#include "client/cli/download.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>

#include "client/cli/connection.hpp"
#include "client/cli/wording.hpp"
#include "client/collected_files.hpp"

namespace dorami::cli {

namespace {

/// Fetches the files of many tasks. Small ones come over several connections at once, since each takes a round trip.
class Downloader {
 public:
  Downloader(client::Api& api, JobId job, client::CollectedFiles& files) : api_(api), job_(job), files_(files) {
    for (std::size_t made = 0; made < connections; ++made) {
      others_.emplace_back(api.access()).patience().first_contact = api.patience().outage;
    }
  }

  void add(const TaskResult& task) {
    if (task.files_size > small_files) {
      return write(task, [&] { fetch(api_, task, [&](std::string_view bytes) { files_.take(bytes); }); });
    }
    if (under_way_.size() == connections) finish_oldest();
    under_way_.push_back({task, std::async(std::launch::async, [this, task, &api = others_[started_++ % connections]] {
                            std::string whole;
                            fetch(api, task, [&](std::string_view bytes) { whole += bytes; });
                            return whole;
                          })});
  }

  void finish() {
    while (!under_way_.empty()) finish_oldest();
  }

 private:
  static constexpr std::size_t connections = 8;
  static constexpr std::uint64_t small_files = 4 * MiB;
  struct Request {
    TaskResult task;
    std::future<std::string> bytes;
  };

  void fetch(client::Api& api, const TaskResult& task, const std::function<void(std::string_view)>& sink) const {
    api.download(client::task_route(job_, task.step, task.index) + "/files", 0, sink);
  }

  void write(const TaskResult& task, const std::function<void()>& give_all) {
    try {
      give_all();
      files_.end_stream();
    } catch (const Error& error) {
      throw Error(error.fault(), fmt::format("task {}/{}: {}", task.step, task.index, error.what()));
    }
  }

  void finish_oldest() {
    Request& oldest = under_way_.front();
    write(oldest.task, [&] { files_.take(oldest.bytes.get()); });
    under_way_.pop_front();
  }

  client::Api& api_;
  JobId job_;
  client::CollectedFiles& files_;
  std::deque<client::Api> others_;
  std::size_t started_ = 0;
  /// Last, so that its threads end before what they use.
  std::deque<Request> under_way_;
};

}  // namespace

int download_files(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const auto job = api.get<JobStatus>(client::job_route(find_job(api, arguments.operands[0])));
  client::OutputFolder folder(arguments.operands[1]);
  client::CollectedFiles files(folder);
  Downloader downloader(api, job.id, files);
  for_each_page<ResultPage>(api, client::job_route(job.id) + "/results?state=succeeded,failed", [&](ResultPage& page) {
    for (const TaskResult& task : page.items) {
      if (task.files_size == 0) continue;
      downloader.add(task);
      console.status(counted(files.count(), "file"));
    }
    return true;
  });
  downloader.finish();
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
