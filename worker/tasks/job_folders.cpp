#include "worker/tasks/job_folders.hpp"

#include <fmt/core.h>

#include "worker/tasks/messages.hpp"
#include "worker/tasks/scratch.hpp"

namespace dorami::tasks {
namespace {

exec::FolderFailed disk_failure(exec::FolderId folder, const std::exception& error) {
  return {
      folder,
      {Ending::worker_fault, cannot_run, fmt::format("the worker could not make the job's folder: {}", error.what())}};
}

}  // namespace

JobFolders::JobFolders(net::Loop& loop, Path root, FileCache cache, std::optional<User> user, Emit emit)
    : loop_(loop),
      root_(std::move(root)),
      user_(std::move(user)),
      emit_(std::make_shared<Emit>(std::move(emit))),
      cache_(std::move(cache)),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void JobFolders::open(exec::OpenFolder action) {
  const exec::FolderId folder = action.folder;
  const Path path = root_ / fmt::format("{}-{}", to_string(action.job), number(folder));
  paths_.emplace(folder, path);
  if (action.files.empty()) {
    try {
      make_folder(path, 0700);
      if (user_) user_->own(path);
    } catch (const Error& error) {
      return (*emit_)(disk_failure(folder, error));
    }
    return (*emit_)(exec::FolderReady{folder});
  }
  submit([this, folder, path, files = std::move(action.files)]() mutable {
    build(folder, [&] {
      const FolderBuilder& builder = builders_.try_emplace(folder, path, std::move(files), cache_, user_).first->second;
      if (!builder.complete()) tell(exec::FolderLacks{folder, builder.lacks()});
    });
  });
}

void JobFolders::write(exec::WriteFolder action) {
  submit([this, action = std::move(action)] {
    if (builders_.contains(action.folder)) {
      build(action.folder, [&] { builders_.at(action.folder).write(action.offset, action.bytes); });
    }
    tell(exec::FolderWritten{action.bytes.size()});
  });
}

void JobFolders::remove(exec::FolderId folder) {
  submit([this, folder, path = std::move(paths_.extract(folder).mapped())] {
    builders_.erase(folder);
    remove_tree(path);
  });
}

void JobFolders::submit(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    work_.push_back(std::move(work));
  }
  wake_.notify_one();
}

void JobFolders::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return !work_.empty(); }) && !stop.stop_requested()) {
    const std::function<void()> work = std::move(work_.front());
    work_.pop_front();
    lock.unlock();
    work();
    lock.lock();
  }
}

void JobFolders::build(exec::FolderId folder, const std::function<void()>& work) {
  try {
    work();
    if (!builders_.at(folder).complete()) return;
    tell(exec::FolderReady{folder});
  } catch (const BadFile& error) {
    tell(exec::FolderFailed{folder, {Ending::not_started, cannot_run, error.what()}});
  } catch (const std::runtime_error& error) {
    tell(disk_failure(folder, error));
  }
  builders_.erase(folder);
}

void JobFolders::tell(exec::Event event) {
  loop_.post([weak = std::weak_ptr(emit_), event = std::move(event)]() mutable {
    if (const auto emit = weak.lock()) (*emit)(std::move(event));
  });
}

}  // namespace dorami::tasks
