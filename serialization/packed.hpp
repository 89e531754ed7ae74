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
  /// What the items own, in their order.
  std::string bytes;

  void add_output(const StepSpec& step, TaskIndex index, std::string_view output);
  void add_piece(StreamPiece piece, std::string_view data);

  /// Calls `visit(item, bytes)` for each.
  template <class Visit>
  void for_each_item(Visit visit) {
    std::string_view rest = bytes;
    for (PackedItem& item : items) {
      visit(item, rest.substr(0, item.size));
      rest.remove_prefix(item.size);
    }
  }
};

/// Whether the results of tasks that succeeded become PackedOutputs.
enum class Successes : std::uint8_t { folded, whole };

/// The plain forms of a page whose successes are whole.
FeedPage as_feed(PackedPage page);
ResultPage as_results(PackedPage page);

std::string pack(const PackedPage& page);
/// Throws an Error unless the sizes add up.
PackedPage unpack(std::string body);

}  // namespace dorami
