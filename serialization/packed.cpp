#include "serialization/packed.hpp"

#include "common/error.hpp"
#include "serialization/json.hpp"

namespace dorami {
namespace {

class Packer {
 public:
  explicit Packer(Successes successes) : successes_(successes) {}

  void add(TaskResult& result) {
    if (successes_ == Successes::whole || result.state != TaskState::succeeded || !result.output) {
      items_.push_back({.result = std::move(result)});
      return;
    }
    if (items_.empty() || !items_.back().outputs || items_.back().outputs->step != result.step) {
      items_.push_back({.outputs = PackedOutputs{result.step, result.handler}});
    }
    const std::size_t before = bytes_.size();
    bytes_ += result.output->value;
    if (result.handler) bytes_ += '\n';
    PackedItem& item = items_.back();
    item.outputs->indexes.push_back(result.index);
    item.size += item.outputs->sizes.emplace_back(bytes_.size() - before);
  }

  void add(FeedItem& item) {
    if (item.result) add(*item.result);
    if (item.setback) items_.push_back({.setback = std::move(item.setback)});
    if (!item.piece) return;
    const std::string data = std::exchange(item.piece->data.value, {});
    bytes_ += data;
    items_.push_back({.piece = std::move(item.piece), .size = data.size()});
  }

  template <class Page>
  std::string pack(Page& page) && {
    for (auto& item : page.items) add(item);
    return to_json(PackedHead{std::move(items_), std::move(page.next), std::move(page.job)}) + '\n' + bytes_;
  }

 private:
  Successes successes_;
  std::vector<PackedItem> items_;
  std::string bytes_;
};

}  // namespace

std::string pack(FeedPage page, Successes successes) { return Packer(successes).pack(page); }

std::string pack(ResultPage page, Successes successes) { return Packer(successes).pack(page); }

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
  return {std::move(head), std::move(body), head_size + 1};
}

}  // namespace dorami
