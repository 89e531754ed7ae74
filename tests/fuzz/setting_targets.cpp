#include <array>

#include "common/cron.hpp"
#include "common/net/address.hpp"
#include "common/net/http_message.hpp"
#include "common/net/token.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "fuzz.hpp"

namespace dorami::fuzz {
namespace {

DORAMI_FUZZ(duration) {
  const Duration span = parse_duration(bytes);
  invariant(span >= Duration{}, "a duration is not negative");
  invariant(must([&] { return parse_duration(format_duration(span)); }) == span, "a duration survives its text");
}

DORAMI_FUZZ(size) {
  const std::uint64_t size = parse_size(bytes);
  invariant(must([&] { return parse_size(std::to_string(size)); }) == size, "a size survives its text");
}

DORAMI_FUZZ(token) {
  const std::string text = net::parse_token(bytes, "the input").text();
  invariant(must([&] { return net::parse_token(text, "the input").text(); }) == text, "a token survives its text");
}

DORAMI_FUZZ(urls) {
  for (const net::Url& url : net::parse_urls(bytes)) {
    invariant(url.tls || url.address.is_loopback(), "plain HTTP stays on loopback");
    invariant(printable(url.text()) == url.text(), "a URL is safe in a header and on a terminal");
    invariant(must([&] { return net::parse_urls(url.text()).at(0).text(); }) == url.text(), "a URL survives its text");
  }
}

DORAMI_FUZZ(http_target) {
  net::Request request;
  net::parse_target(bytes, request);
}

/// A byte that chooses the zone, one that chooses the day, and the line.
DORAMI_FUZZ(cron) {
  constexpr auto zones = std::to_array({"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"});
  ScheduleSpec spec;
  spec.tz = zones[take_byte(bytes) % zones.size()];
  WallTime time = std::chrono::sys_days{std::chrono::year{2025} / 3 / 1} + std::chrono::days{take_byte(bytes)};
  spec.cron = bytes;
  const Cron cron(spec);
  for (int firing = 0; firing < 3; ++firing) {
    const WallTime next = must([&] { return cron.next_after(time); });
    invariant(next > time, "firings go forward");
    invariant(cron.next_after(next - 1us) == next, "a firing does not depend on when one asks");
    time = next;
  }
}

DORAMI_FUZZ(text) {
  invariant(is_utf8(printable(bytes)) && printable(bytes).find('\n') == std::string::npos, "printable text is a line");
  invariant(must([&] { return from_base64(to_base64(bytes)); }) == bytes, "bytes survive base64");
  from_base64(bytes);
}

}  // namespace
}  // namespace dorami::fuzz
