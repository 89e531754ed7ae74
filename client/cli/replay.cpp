#include "client/cli/replay.hpp"

#include "client/cli/connection.hpp"
#include "client/cli/interrupt.hpp"
#include "client/task_copy.hpp"
#include "worker/link/replay.hpp"
#include "worker/tasks/scratch.hpp"

namespace dorami::cli {

int replay_here(const Arguments& arguments, Console& console) {
  if (arguments.has(folder_option) && arguments.text(folder_option).empty()) {
    arguments.field(folder_option)->refuse("is empty");
  }
  client::Api api = connect(arguments, console);
  const TaskSetup setup = client::fetch_setup(api, find_job(api, arguments.operands[0]), arguments.operands[1]);
  std::optional<tasks::TempFolder> temp;
  const Path folder = arguments.has(folder_option) ? std::filesystem::absolute(arguments.text(folder_option))
                                                   : temp.emplace("replay").path();
  {
    const OnInterrupt interrupt([&] { temp.reset(); });
    client::fetch_files(api, setup, folder);
  }
  return replay_task({.setup = setup,
                      .folder = folder,
                      .wrapper = arguments.command,
                      .read_outputs = [&](std::string_view step, const auto& sink) {
                        client::fetch_outputs(api, setup, step, sink);
                      }});
}

}  // namespace dorami::cli
