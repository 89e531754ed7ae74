#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/views.hpp"

/// A page of results or of a feed that is cheap to write and to read: one line of JSON, and then the bytes of outputs
/// and pieces as they are. A task that succeeded takes two numbers in the JSON, where a TaskResult takes 250 bytes.
namespace dorami {

/// Tasks of one step that succeeded. Their outputs lie end to end, and a handler's each end in a newline.
struct PackedOutputs {
  std::string step;
  bool handler = false;
  std::vector<TaskIndex> indexes;
  std::vector<std::uint64_t> sizes;
};
DORAMI_FIELDS(PackedOutputs, step, handler, indexes, sizes)

/// Exactly one of the four is set. It owns the next `size` bytes: the outputs, or the piece's `data`.
struct PackedItem {
  std::optional<PackedOutputs> outputs;
  std::optional<TaskResult> result;
  std::optional<StreamPiece> piece;
  std::optional<Setback> setback;
  std::uint64_t size = 0;
};
DORAMI_FIELDS(PackedItem, outputs, result, piece, setback, size)

struct PackedHead {
  std::vector<PackedItem> items;
  std::optional<std::string> next;
  JobStatus job;
};
DORAMI_FIELDS(PackedHead, items, next, job)

struct PackedPage : PackedHead {
  /// The whole answer, whose last bytes the items own.
  std::string body;
  std::size_t bytes_start = 0;

  /// Calls `visit(item, bytes)` for each.
  template <class Visit>
  void for_each_item(Visit visit) {
    std::string_view bytes = std::string_view(body).substr(bytes_start);
    for (PackedItem& item : items) {
      visit(item, bytes.substr(0, item.size));
      bytes.remove_prefix(item.size);
    }
  }
};

/// Whether the results of tasks that succeeded become PackedOutputs.
enum class Successes : std::uint8_t { folded, whole };

std::string pack(FeedPage page, Successes successes);
std::string pack(ResultPage page, Successes successes);

/// Throws an Error unless the sizes add up.
PackedPage unpack(std::string body);

}  // namespace dorami
