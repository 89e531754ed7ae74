#include "serialization/packed.hpp"

#include "common/error.hpp"
#include "serialization/json.hpp"

namespace dorami {

void PackedPage::add_output(const StepSpec& step, TaskIndex index, std::string_view output) {
  if (items.empty() || !items.back().outputs || items.back().outputs->step != step.name) {
    items.push_back({.outputs = PackedOutputs{step.name, step.handler}});
  }
  bytes += output;
  if (step.handler) bytes += '\n';
  PackedItem& item = items.back();
  item.outputs->indexes.push_back(index);
  item.size += item.outputs->sizes.emplace_back(output.size() + (step.handler ? 1 : 0));
}

void PackedPage::add_piece(StreamPiece piece, std::string_view data) {
  bytes += data;
  items.push_back({.piece = std::move(piece), .size = data.size()});
}

std::string pack(const PackedPage& page) { return to_json<PackedHead>(page) + '\n' + page.bytes; }

FeedPage as_feed(PackedPage page) {
  FeedPage feed{.next = std::move(page.next), .job = std::move(page.job)};
  feed.items.reserve(page.items.size());
  page.for_each_item([&](PackedItem& item, std::string_view bytes) {
    if (item.piece) item.piece->data.value = bytes;
    feed.items.push_back({std::move(item.result), std::move(item.piece), std::move(item.setback)});
  });
  return feed;
}

ResultPage as_results(PackedPage page) {
  ResultPage results{.next = std::move(page.next), .job = std::move(page.job)};
  results.items.reserve(page.items.size());
  for (PackedItem& item : page.items) results.items.push_back(std::move(item.result.value()));
  return results;
}

PackedPage unpack(std::string body) {
  const auto require = [](bool holds) {
    if (!holds) throw Error(Fault::bad_input, "the sizes in a packed page do not add up");
  };
  const auto take = [&](std::uint64_t& left, std::uint64_t size) {
    require(size <= left);
    left -= size;
  };
  const std::size_t head_size = body.find('\n');
  require(head_size != std::string::npos);
  auto head = from_json<PackedHead>(std::string_view(body).substr(0, head_size));
  std::uint64_t left = body.size() - head_size - 1;
  for (const PackedItem& item : head.items) {
    take(left, item.size);
    if (!item.outputs) continue;
    std::uint64_t own = item.size;
    for (const std::uint64_t size : item.outputs->sizes) take(own, size);
    require(own == 0 && item.outputs->sizes.size() == item.outputs->indexes.size());
  }
  require(left == 0);
  body.erase(0, head_size + 1);
  return {std::move(head), std::move(body)};
}

}  // namespace dorami
