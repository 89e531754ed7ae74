#pragma once
#include "coordinator/server/engine.hpp"

namespace dorami::server {

/// How long an upload waits for its job.
inline constexpr Duration upload_lifetime = 24h;

/// Removes jobs that ended over `retain` ago, and erases the rows of removed jobs and stale uploads, a slice a commit.
/// It sleeps until the next thing is due.
class Janitor {
 public:
  Janitor(net::Loop& loop, Engine& engine, Reader& reader, Duration retain);
  /// There is a new core, or a newly removed job.
  void wake();

 private:
  void sweep();
  /// Each returns whether it wrote anything, and otherwise lowers `due`.
  bool erase_drafts(WallTime now, WallTime& due);
  bool remove_old_jobs(WallTime now, WallTime& due);
  /// Returns how many records it erased.
  std::uint64_t erase_draft(JobId id, std::uint64_t budget);

  Engine& engine_;
  Reader& reader_;
  Duration retain_;
  bool awaiting_commit_ = false;
  net::Timer timer_;
};

}  // namespace dorami::server
