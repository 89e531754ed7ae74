#include "worker/tasks/spool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

namespace dorami::tasks {
namespace {

exec::SpoolFailed failure(exec::SpoolId spool, const Error& error) {
  return {spool, fmt::format("the worker could not keep the task's {}: {}", name_of(spool.stream), error.what())};
}

}  // namespace

std::optional<exec::SpoolFailed> Spool::write(const exec::WriteSpool& action) const {
  try {
    const Path path = path_of(action.spool);
    // Only the first write may create it: one that has vanished since must not start again with later bytes.
    const Fd file = open_file(path, O_WRONLY | O_APPEND | (action.offset == 0 ? O_CREAT | O_TRUNC : 0));
    write_all(file.get(), action.bytes, path);
    return std::nullopt;
  } catch (const Error& error) {
    return failure(action.spool, error);
  }
}

exec::Event Spool::read(const exec::ReadSpool& action) const {
  try {
    const Path path = path_of(action.spool);
    const Fd file = open_file(path, O_RDONLY);
    lseek(file.get(), static_cast<off_t>(action.offset), SEEK_SET);
    std::string bytes = read_up_to(file.get(), action.size, path);
    if (bytes.size() != action.size) throw Error(Fault::damaged, path.string() + " has been cut short");
    return exec::SpoolRead{action.spool, std::move(bytes)};
  } catch (const Error& error) {
    return failure(action.spool, error);
  }
}

void Spool::remove(const exec::RemoveSpool& action) const { unlink(path_of(action.spool).c_str()); }

Path Spool::path_of(exec::SpoolId spool) const {
  return folder_ / fmt::format("{}.{}", number(spool.fence), name_of(spool.stream));
}

}  // namespace dorami::tasks
