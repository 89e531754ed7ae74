#include "worker/link/middleware.hpp"

#include <ranges>

namespace dorami {

void MiddlewareStack::announce(std::span<const exec::Change> changes) const {
  if (changes.empty()) return;
  for (const exec::Change& change : changes) {
    switch (change.stage) {
      case exec::Stage::waiting:
      case exec::Stage::returned:
        for (const auto& layer : layers_) layer->on_queue(change);
        break;
      case exec::Stage::running:
        for (const auto& layer : layers_) layer->before(change);
        break;
      case exec::Stage::succeeded:
        for (const auto& layer : layers_ | std::views::reverse) layer->after(change);
        break;
      case exec::Stage::failed:
      case exec::Stage::interrupted:
        for (const auto& layer : layers_ | std::views::reverse) layer->on_error(change);
        break;
    }
  }
  for (const auto& layer : layers_) layer->flush();
}

}  // namespace dorami
