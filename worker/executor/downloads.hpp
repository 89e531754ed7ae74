#pragma once
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "worker/executor/events.hpp"
#include "worker/executor/window.hpp"

namespace dorami::exec {

/// Fetches the parts of bundles that folders lack. Jobs take turns, so a huge bundle holds up no small one. Bytes fill
/// the window from their Fetch until they are on disk.
class Downloads {
 public:
  void add(JobId job, FolderId folder, const std::vector<Extent>& extents);
  void remove(JobId job);
  /// Appends as many Fetches as the window allows.
  void ask(std::vector<wire::FromWorker>& messages, TimePoint now);
  /// Empty for data that nothing waits for.
  std::optional<WriteFolder> receive(wire::FileData data, TimePoint now);
  void written(std::uint64_t size) { window_.give_back(size); }
  /// The link has ended: what it did not answer is wanted again.
  void rewind();

 private:
  struct Asked {
    std::uint64_t size = 0;
    TimePoint when;
  };
  struct Download {
    FolderId folder{};
    std::deque<Extent> wanted;
    /// By offset.
    std::map<std::uint64_t, Asked> asked;
  };

  void take_back(Download& download);

  std::map<JobId, Download> downloads_;
  /// The jobs with something wanted.
  std::deque<JobId> turns_;
  Window window_;
};

}  // namespace dorami::exec
