#include "client/cli/replay.hpp"

#include "client/cli/connection.hpp"
#include "client/cli/interrupt.hpp"
#include "client/task_copy.hpp"
#include "worker/link/replay.hpp"

namespace dorami::cli {
namespace {

/// The user's folder, or else a private one that goes with this.
class ReplayFolder {
 public:
  explicit ReplayFolder(const Arguments& arguments) : is_temporary_(!arguments.has(folder_option)) {
    if (!is_temporary_) {
      path_ = std::filesystem::absolute(arguments.text(folder_option));
      return;
    }
    std::string pattern = std::filesystem::temp_directory_path() / "dorami-replay-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw system_error("can't make " + pattern);
    path_ = pattern;
  }
  ReplayFolder(const ReplayFolder&) = delete;
  ~ReplayFolder() { discard(); }

  [[nodiscard]] const Path& path() const { return path_; }
  void discard() const {
    std::error_code ignored;
    if (is_temporary_) remove_all(path_, ignored);
  }

 private:
  bool is_temporary_;
  Path path_;
};

}  // namespace

int replay_here(const Arguments& arguments, Console& console) {
  if (arguments.has(folder_option) && arguments.text(folder_option).empty()) {
    arguments.field(folder_option)->refuse("is empty");
  }
  client::Api api = connect(arguments, console);
  const TaskSetup setup = client::fetch_setup(api, find_job(api, arguments.operands[0]), arguments.operands[1]);
  const ReplayFolder folder(arguments);
  {
    const OnInterrupt interrupt([&] { folder.discard(); });
    client::fetch_files(api, setup, folder.path());
  }
  return replay_task({.task = setup.task,
                      .attempt = setup.attempt,
                      .step = setup.step,
                      .input = setup.input,
                      .checkpoint = setup.checkpoint,
                      .folder = folder.path(),
                      .wrapper = arguments.command,
                      .read_outputs = [&](std::string_view step, const auto& sink) {
                        client::fetch_outputs(api, setup, step, sink);
                      }});
}

}  // namespace dorami::cli
