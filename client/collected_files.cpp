#include "client/collected_files.hpp"

#include <algorithm>

#include "common/units.hpp"
#include "serialization/codec.hpp"

namespace dorami::client {
namespace {

/// Well above any path that Linux takes.
constexpr std::size_t largest_header = 16 * KiB;

}  // namespace

bool CollectedFiles::begin_file(std::string_view& bytes) {
  CollectedFile file;
  try {
    std::string_view rest = bytes;
    file = decode_front<CollectedFile>(rest);
    bytes = rest;
  } catch (const Error&) {
    if (bytes.size() > largest_header) throw;
    return false;
  }
  const std::pair time_and_size(file.changed_ns, file.size);
  const auto [known, is_new] = written_.try_emplace(file.path, Copy{time_and_size});
  Copy& copy = known->second;
  copy.contested = copy.contested || time_and_size != copy.time_and_size;
  keeping_ = is_new || time_and_size > copy.time_and_size;
  left_ = file.size;
  if (!keeping_) return true;
  copy.time_and_size = time_and_size;
  folder_.begin(file.path, file.executable);
  return true;
}

void CollectedFiles::take(std::string_view bytes) {
  const std::string joined = pending_.empty() ? "" : std::exchange(pending_, {}).append(bytes);
  if (!joined.empty()) bytes = joined;
  while (!bytes.empty() && (left_ || begin_file(bytes))) {
    const std::string_view part = bytes.substr(0, *left_);
    bytes.remove_prefix(part.size());
    if (keeping_) folder_.write(part);
    *left_ -= part.size();
    if (*left_ > 0) continue;
    if (keeping_) folder_.finish();
    left_.reset();
  }
  pending_ = bytes;
}

void CollectedFiles::end_stream() const {
  if (left_ || !pending_.empty()) throw Error(Fault::damaged, "its files are cut off or malformed");
}

std::uint64_t CollectedFiles::size() const {
  std::uint64_t size = 0;
  for (const auto& [path, copy] : written_) size += copy.time_and_size.second;
  return size;
}

std::uint64_t CollectedFiles::contested() const {
  return static_cast<std::uint64_t>(std::ranges::count_if(written_, [](auto& one) { return one.second.contested; }));
}

}  // namespace dorami::client
