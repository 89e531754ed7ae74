#include "worker/executor/downloads.hpp"

namespace dorami::exec {

void Downloads::add(JobId job, FolderId folder, const std::vector<Extent>& extents) {
  remove(job);
  if (extents.empty()) return;
  downloads_[job] = {folder, {extents.begin(), extents.end()}};
  turns_.push_back(job);
}

void Downloads::remove(JobId job) {
  const auto download = downloads_.find(job);
  if (download == downloads_.end()) return;
  take_back(download->second);
  downloads_.erase(download);
  std::erase(turns_, job);
}

void Downloads::ask(std::vector<wire::FromWorker>& messages, TimePoint now) {
  while (!turns_.empty() && window_.has_room()) {
    const JobId job = turns_.front();
    turns_.pop_front();
    Download& download = downloads_.at(job);
    Extent& extent = download.wanted.front();
    const std::uint64_t size = std::min(extent.size, limits::piece);
    messages.emplace_back(wire::Fetch{job, extent.offset, size});
    download.asked[extent.offset] = {size, now};
    window_.take(size);
    extent = {extent.offset + size, extent.size - size};
    if (extent.size == 0) download.wanted.pop_front();
    if (!download.wanted.empty()) turns_.push_back(job);
  }
}

std::optional<WriteFolder> Downloads::receive(wire::FileData data, TimePoint now) {
  const auto entry = downloads_.find(data.job);
  if (entry == downloads_.end()) return std::nullopt;
  Download& download = entry->second;
  const auto asked = download.asked.find(data.offset);
  if (asked == download.asked.end() || asked->second.size != data.bytes.size()) return std::nullopt;
  window_.adapt(data.bytes.size(), now - asked->second.when);
  download.asked.erase(asked);
  WriteFolder write{download.folder, data.offset, std::move(data.bytes)};
  if (download.wanted.empty() && download.asked.empty()) downloads_.erase(entry);
  return write;
}

void Downloads::rewind() {
  turns_.clear();
  for (auto& [job, download] : downloads_) {
    take_back(download);
    turns_.push_back(job);
  }
}

void Downloads::take_back(Download& download) {
  for (auto asked = download.asked.rbegin(); asked != download.asked.rend(); ++asked) {
    download.wanted.push_front({asked->first, asked->second.size});
    window_.give_back(asked->second.size);
  }
  download.asked.clear();
}

}  // namespace dorami::exec
