#pragma once
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "common/net/loop.hpp"
#include "worker/tasks/emit.hpp"
#include "worker/tasks/folder_builder.hpp"

namespace dorami::tasks {

/// Performs the executor's folder actions. Copying, hashing and removing can take long, so they have a thread of their
/// own. Events are emitted on the loop's, for a job with no files inside `open`.
class JobFolders {
 public:
  JobFolders(net::Loop& loop, Path root, FileCache cache, std::optional<User> user, Emit emit);

  void open(exec::OpenFolder action);
  void write(exec::WriteFolder action);
  void remove(exec::FolderId folder);
  /// From `open` until `remove`.
  [[nodiscard]] const std::string& path(exec::FolderId folder) const { return paths_.at(folder); }

 private:
  void submit(std::function<void()> work);

  // On the disk thread.
  void serve(const std::stop_token& stop);
  void build(exec::FolderId folder, const std::function<void()>& work);
  void tell(exec::Event event);

  net::Loop& loop_;
  const Path root_;
  const std::optional<User> user_;
  /// Events that are posted hold it weakly, so that none outlives this.
  const std::shared_ptr<Emit> emit_;
  std::unordered_map<exec::FolderId, std::string> paths_;

  // The disk thread's own.
  FileCache cache_;
  std::map<exec::FolderId, FolderBuilder> builders_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  /// The executor's download window bounds the bytes in it.
  std::deque<std::function<void()>> work_;
  std::jthread thread_;
};

}  // namespace dorami::tasks
