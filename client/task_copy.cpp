#include "client/task_copy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/output_folder.hpp"
#include "serialization/codec.hpp"
#include "serialization/field.hpp"

namespace dorami::client {
namespace {

/// Cuts a bundle into its files, as it comes.
class BundleWriter {
 public:
  BundleWriter(const std::vector<FileSpec>& files, const Path& folder) : files_(files), folder_(folder) { move_on(); }

  void take(std::string_view bytes) {
    while (!bytes.empty() && left_ > 0) {
      const std::string_view part = bytes.substr(0, left_);
      folder_.write(part);
      bytes.remove_prefix(part.size());
      left_ -= part.size();
      if (left_ > 0) return;
      folder_.finish();
      move_on();
    }
  }
  [[nodiscard]] bool is_done() const { return left_ == 0; }

 private:
  /// To the next file that has any bytes.
  void move_on() {
    for (; left_ == 0 && !files_.empty(); files_ = files_.subspan(1)) {
      const FileSpec& file = files_.front();
      if (file.path.ends_with('/')) {
        folder_.make_folder(std::string_view(file.path).substr(0, file.path.size() - 1));
        continue;
      }
      folder_.begin(file.path, file.executable);
      left_ = file.size;
      if (left_ == 0) folder_.finish();
    }
  }

  std::span<const FileSpec> files_;
  OutputFolder folder_;
  std::uint64_t left_ = 0;
};

}  // namespace

TaskSetup fetch_setup(Api& api, JobId job, std::string_view task) {
  return decode<TaskSetup>(api.call("GET", with_query(job_route(job) + "/setup", "task", task)));
}

void fetch_files(Api& api, const TaskSetup& setup, const Path& folder) {
  BundleWriter writer(setup.files, folder);
  if (writer.is_done()) return;
  api.download(job_route(setup.task.job) + "/bundle", 0, [&](std::string_view bytes) { writer.take(bytes); });
  if (!writer.is_done()) throw Error(Fault::damaged, "the job's files are cut off");
}

void fetch_outputs(Api& api, const TaskSetup& setup, std::string_view step,
                   const std::function<void(std::string_view)>& sink) {
  if (std::ranges::find(setup.needs, step) == setup.needs.end()) {
    throw Error(Fault::bad_input,
                fmt::format("step {} does not need '{}'{}", setup.step.name, step,
                            suggestion(step, std::vector<std::string_view>(setup.needs.begin(), setup.needs.end()))));
  }
  const JobId job = setup.task.job;
  const std::string start = fmt::format("{}/", step);
  for (std::optional<std::string> cursor = start + '0'; cursor && cursor->starts_with(start);) {
    auto page = api.get<PackedPage>(with_query(job_route(job) + "/results?state=succeeded", "after", *cursor));
    page.for_each_item([&](const PackedItem& item, std::string_view bytes) {
      if (item.outputs && item.outputs->step == step) sink(bytes);
      if (item.result && item.result->step == step) api.read_output(job, *item.result, sink);
    });
    cursor = page.next;
  }
}

}  // namespace dorami::client
