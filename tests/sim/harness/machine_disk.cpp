#include <algorithm>
#include <utility>

#include "tests/sim/harness/machine.hpp"

namespace dorami::sim {
namespace {

constexpr Duration disk_time = 100us;
constexpr const char* no_space = "no space left on device";

}  // namespace

void Machine::answer(exec::Event event) {
  host_.after(disk_time, [this, event = std::move(event)]() mutable { tell_(std::move(event)); });
}

void Machine::perform(const exec::WriteSpool& write) {
  Spool& spool = spools_[write.spool];
  expect(write.offset == spool.bytes.size(), "a spool is written in order");
  spool.bytes += write.bytes;
  if (!world_.random.chance(plan_.disk_faults)) return;
  spool.failed = true;
  answer(exec::SpoolFailed{write.spool, no_space});
}

void Machine::perform(const exec::ReadSpool& read) {
  const Spool& spool = spools_.at(read.spool);
  expect(read.offset + read.size <= spool.bytes.size(), "only what was spooled is read back");
  if (spool.failed) return answer(exec::SpoolFailed{read.spool, no_space});
  answer(exec::SpoolRead{read.spool, spool.bytes.substr(read.offset, read.size)});
}

void Machine::perform(const exec::RemoveSpool& order) { spools_.erase(order.spool); }

void Machine::perform(const exec::OpenFolder& order) {
  Folder& folder = folders_[order.folder];
  for (const FileSpec& file : order.files) folder.missing += file.size;
  folder.failed = world_.random.chance(plan_.disk_faults);
  if (folder.failed) {
    answer(exec::FolderFailed{order.folder, {Ending::worker_fault, 0, no_space}});
  } else if (folder.missing > 0) {
    answer(exec::FolderLacks{order.folder, {{0, folder.missing}}});
  } else {
    answer(exec::FolderReady{order.folder});
  }
}

void Machine::perform(const exec::WriteFolder& write) {
  Folder& folder = folders_.at(write.folder);
  expect(write.bytes.size() <= folder.missing && write.bytes == bundle_at(write.offset, write.bytes.size()),
         "a job's files arrive unchanged, and once");
  folder.missing -= write.bytes.size();
  answer(exec::FolderWritten{write.bytes.size()});
  if (folder.missing == 0) answer(exec::FolderReady{write.folder});
}

void Machine::perform(const exec::RemoveFolder& order) {
  expect(std::ranges::none_of(tasks_, [&](const auto& task) { return task.second.folder == order.folder; }),
         "a folder outlasts its tasks");
  expect(folders_.erase(order.folder) == 1, "a folder is removed once");
}

}  // namespace dorami::sim
