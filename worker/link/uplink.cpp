#include "worker/link/uplink.hpp"

#include <algorithm>

#include "common/log.hpp"
#include "serialization/codec.hpp"

namespace dorami {
namespace {

constexpr Duration dial_timeout = 5s;
/// The first try is quick, since a closed link has only about a second to come back.
constexpr Duration first_backoff = 20ms;
constexpr Duration longest_backoff = 500ms;
/// More than the executor keeps unacknowledged, so only a coordinator that has stopped reading gets there.
constexpr std::size_t largest_backlog = 256 * MiB;

}  // namespace

Uplink::Uplink(net::Loop& loop, std::vector<net::Url> urls, std::function<net::Token()> token, tasks::Emit emit)
    : loop_(loop),
      urls_(std::move(urls)),
      read_token_(std::move(token)),
      token_(read_token_()),
      emit_(std::move(emit)),
      logged_(urls_.size()),
      redial_(loop, [this] {
        try {
          token_ = read_token_();
        } catch (const Error& error) {
          log::debug("keeping the previous token: {}", error.what());
        }
        dial();
      }) {
  dial();
}

void Uplink::send(const std::vector<wire::Pong>& pongs, const std::vector<wire::FromWorker>& messages) {
  if (!open_) return;
  for (const wire::Pong& pong : pongs) link_->send_urgent(encode(wire::FromWorker(pong)));
  std::string frame;
  for (const wire::FromWorker& message : messages) {
    encode_to(frame, message);
    if (frame.size() >= limits::frame_target) link_->send(std::exchange(frame, {}));
    said_goodbye_ = std::holds_alternative<wire::Goodbye>(message);
  }
  if (!frame.empty()) link_->send(std::move(frame));
  if (link_->backlog() > largest_backlog) hang_up("it has stopped reading");
}

void Uplink::hang_up(const std::string& reason) {
  if (!link_) return;
  if (welcomed_) {
    if (!said_goodbye_) log::warn("lost the link to {}: {}", url().text(), reason);
  } else {
    if (std::exchange(logged_[current_], reason) != reason) log::warn("waiting for a coordinator: {}", reason);
    current_ = (current_ + 1) % urls_.size();
  }
  link_.reset();
  welcomed_ = false;
  if (std::exchange(open_, false)) emit_(exec::LinkClosed{});
  // It grows with each round through the URLs.
  const std::size_t doublings = std::min<std::size_t>(failures_++ / urls_.size(), 10);
  const Duration backoff = std::min(longest_backoff, first_backoff * (Duration::rep{1} << doublings));
  redial_.set(net::now() + scaled(backoff, std::uniform_real_distribution(0.5, 1.0)(random_)));
}

void Uplink::dial() {
  link_ = net::dial(loop_, url(), wire::link_path, token_, dial_timeout,
                    {.opened =
                         [this] {
                           open_ = true;
                           emit_(exec::LinkOpened{});
                         },
                     .frame = [this](std::string_view frame) { receive(frame); },
                     .closed = [this](const Error& why) { closed(why); }});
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
      welcomed_ = true;
      failures_ = 0;
      logged_.assign(urls_.size(), {});
      log::info("joined {}", url().text());
    }
    emit_(std::move(received));
  }
}

void Uplink::closed(const Error& why) {
  if (!open_ && why.fault() != Fault::unavailable) throw why;
  hang_up(why.what());
}

}  // namespace dorami
