#include "worker/link/uplink.hpp"

#include <algorithm>

#include "common/log.hpp"
#include "serialization/codec.hpp"

namespace dorami {
namespace {

constexpr Duration dial_timeout = 5s;
/// After this the next URL is dialled too, since a frozen host neither answers nor refuses.
constexpr Duration head_start = 400ms;
/// A shorter one counts as a failure, so that a coordinator that welcomes and then fails is not dialled in a tight
/// loop.
constexpr Duration lasting_link = 500ms;
/// The first try is quick, since a closed link has only about a second to come back.
constexpr Duration first_backoff = 20ms;
constexpr Duration longest_backoff = 500ms;
/// More than the executor keeps unacknowledged, so only a coordinator that has stopped reading gets there.
constexpr std::size_t largest_backlog = 256 * MiB;

}  // namespace

Uplink::Uplink(net::Loop& loop, const std::vector<net::Url>& urls, std::function<net::Token()> token, tasks::Emit emit)
    : loop_(loop), read_token_(std::move(token)), token_(read_token_()), emit_(std::move(emit)), redial_(loop, [this] {
        redial();
      }) {
  for (const net::Url& url : urls) coordinators_.push_back({url});
  dial_next();
}

void Uplink::send(const std::vector<wire::Pong>& pongs, const std::vector<wire::FromWorker>& messages) {
  if (open_ == nullptr) return;
  net::Link& link = *open_->link;
  for (const wire::Pong& pong : pongs) link.send_urgent(encode(wire::FromWorker(pong)));
  std::string frame;
  for (const wire::FromWorker& message : messages) {
    encode_to(frame, message);
    if (frame.size() >= limits::frame_target) link.send(std::exchange(frame, {}));
    said_goodbye_ = std::holds_alternative<wire::Goodbye>(message);
  }
  if (!frame.empty()) link.send(std::move(frame));
  if (link.backlog() > largest_backlog) hang_up("it has stopped reading");
}

void Uplink::hang_up(const std::string& reason) {
  if (open_ == nullptr) return;
  next_ = static_cast<std::size_t>(open_ - coordinators_.data()) + 1;
  give_up(*open_, reason);
}

void Uplink::give_up(Coordinator& coordinator, const std::string& reason) {
  const TimePoint now = net::now();
  if (const TimePoint joined = std::exchange(welcomed_at_, never); joined != never) {
    if (!said_goodbye_) log::warn("lost the link to {}: {}", coordinator.url.text(), reason);
    if (now - joined > lasting_link) failures_ = 0;
  } else if (std::exchange(coordinator.logged, reason) != reason) {
    log::warn("waiting for a coordinator: {}", reason);
  }
  coordinator.link.reset();
  if (std::exchange(open_, nullptr) != nullptr) emit_(exec::LinkClosed{});
  // It pauses between rounds through the URLs, each time for longer.
  const std::size_t doublings = std::min<std::size_t>(failures_ / coordinators_.size(), 10);
  const Duration backoff = std::min(longest_backoff, first_backoff * (Duration::rep{1} << doublings));
  const bool pauses = failures_++ % coordinators_.size() == 0;
  redial_.set(pauses ? now + scaled(backoff, std::uniform_real_distribution(0.5, 1.0)(random_)) : now);
}

void Uplink::redial() {
  try {
    token_ = read_token_();
  } catch (const Error& error) {
    log::debug("keeping the previous token: {}", error.what());
  }
  dial_next();
}

void Uplink::dial_next() {
  for (std::size_t tried = 0; tried < coordinators_.size(); ++tried) {
    Coordinator& coordinator = coordinators_[next_++ % coordinators_.size()];
    if (coordinator.link) continue;
    const auto closed = [this, &coordinator](const Error& why) {
      if (open_ == nullptr && why.fault() != Fault::unavailable) throw why;
      // A leader that has closed the link is most likely still the leader, or will be again.
      if (welcomed_at_ != never) next_ = static_cast<std::size_t>(open_ - coordinators_.data());
      give_up(coordinator, why.what());
    };
    coordinator.link = net::dial(loop_, coordinator.url, wire::link_path, token_, dial_timeout,
                                 {.opened = [this, &coordinator] { opened(coordinator); },
                                  .frame = [this](std::string_view frame) { receive(frame); },
                                  .closed = closed});
    return redial_.set(net::now() + head_start);
  }
}

void Uplink::opened(Coordinator& coordinator) {
  open_ = &coordinator;
  redial_.set(never);
  for (Coordinator& other : coordinators_) {
    if (&other != open_) other.link.reset();
  }
  emit_(exec::LinkOpened{});
}

void Uplink::receive(std::string_view frame) {
  while (!frame.empty()) {
    exec::Received received;
    try {
      received.message = decode_front<wire::ToWorker>(frame);
    } catch (const Error& error) {
      return hang_up(fmt::format("it sent a malformed frame: {}", error.what()));
    }
    if (std::holds_alternative<wire::Welcome>(received.message)) {
      welcomed_at_ = net::now();
      for (Coordinator& coordinator : coordinators_) coordinator.logged.clear();
      log::info("joined {}", open_->url.text());
    }
    emit_(std::move(received));
  }
}

}  // namespace dorami
