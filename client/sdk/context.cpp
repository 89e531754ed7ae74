#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "client/sdk/attempt.hpp"
#include "common/json_text.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::inline sdk {
namespace detail {
namespace {

/// Cuts between characters where it can.
void send_log(const Attempt& attempt, std::string_view text) {
  while (!text.empty()) {
    std::size_t size = std::min(text.size(), limits::piece);
    for (int back = 0; back < 3 && size < text.size() && (text[size] & 0xc0) == 0x80; ++back) --size;
    attempt.tell("log", quoted_text(text.substr(0, size)));
    text.remove_prefix(size);
  }
}

}  // namespace

std::string quoted_text(std::string_view bytes) {
  std::string text;
  for (const std::string_view line : split(bytes, '\n')) text.append(is_utf8(line) ? line : printable(line)) += '\n';
  text.pop_back();
  return json_text(text);
}

void Attempt::start_line(std::string& line, std::string_view key) const {
  std::array<char, 20> digits{};
  line.append(R"({"id":)").append(digits.data(), std::to_chars(digits.begin(), digits.end(), task.id).ptr);
  line.append(",\"").append(key).append("\":");
}

void Attempt::tell(std::string_view key, std::string_view json, std::string_view more) const {
  std::string line;
  start_line(line, key);
  outbox.send(line.append(json).append(more).append("}\n"));
}

std::string Attempt::ask(std::string_view key, std::string_view json) {
  const std::lock_guard one_at_a_time(asking);
  if (stop.stop_requested()) throw Cancelled();
  tell(key, json);
  std::unique_lock lock(mutex);
  if (!changed.wait(lock, stop.get_token(), [this] { return reply.has_value(); })) throw Cancelled();
  std::string line = *std::exchange(reply, std::nullopt);
  if (const auto error = json::member(line, "error")) throw std::runtime_error(json::text_of(*error));
  return line;
}

void Attempt::take_reply(std::string_view line) {
  const std::lock_guard lock(mutex);
  reply = line;
  changed.notify_all();
}

void Attempt::print(std::string_view bytes) {
  printed += bytes;
  if (printed.size() >= limits::piece) return flush_printed();
  if (bytes.find('\n') == std::string_view::npos) return;
  const std::size_t whole = printed.rfind('\n') + 1;
  send_log(*this, std::string_view(printed).substr(0, whole));
  printed.erase(0, whole);
}

void Attempt::flush_printed() {
  send_log(*this, printed);
  printed.clear();
}

}  // namespace detail

RetryAfter::RetryAfter(std::chrono::duration<double> delay, const std::string& why)
    : runtime_error(why), delay_(delay) {
  if (!std::isfinite(delay.count()) || delay.count() < 0) {
    throw BadValue(fmt::format("can't retry after {} seconds", delay.count()));
  }
}

std::uint32_t Context::attempt() const { return attempt_.task.attempt; }

const TaskDetails& Context::details() const {
  if (!attempt_.task.details) throw std::logic_error("Context::details needs ServeOptions::details to be set");
  return *attempt_.task.details;
}

std::string Context::input_text() const {
  const detail::Assignment& task = attempt_.task;
  if (task.input_is_bytes) return task.input;
  return task.input == "null" ? "" : json::text_of(task.input);
}

std::string_view Context::input_json() const { return attempt_.task.input; }
std::string_view Context::checkpoint_json() const { return attempt_.task.checkpoint; }
std::stop_token Context::stop_token() const { return attempt_.stop.get_token(); }

void Context::throw_if_cancelled() const {
  if (attempt_.stop.stop_requested()) throw Cancelled();
}

void Context::sleep_for(std::chrono::nanoseconds span) const {
  std::unique_lock lock(attempt_.mutex);
  attempt_.changed.wait_for(lock, stop_token(), span, [] { return false; });
  throw_if_cancelled();
}

void Context::send_checkpoint(std::string_view json) { attempt_.ask("checkpoint", json); }

void Context::progress(std::uint64_t done, std::uint64_t total) {
  attempt_.tell("progress", fmt::format("[{},{}]", done, total));
}

void Context::log(std::string_view line) { detail::send_log(attempt_, fmt::format("{}\n", line)); }

void Context::send_spawn(std::string_view json, std::string_view step) {
  attempt_.tell("spawn", fmt::format("[{}]", json), step.empty() ? "" : R"(,"step":)" + detail::json_text(step));
}

std::string Context::outputs_of(std::string_view step) {
  const std::string reply = attempt_.ask("input_of", detail::json_text(step));
  return json::text_of(json::member(reply, "outputs").value_or(""));
}

}  // namespace dorami::inline sdk
