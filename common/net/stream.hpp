#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/net/address.hpp"
#include "common/net/loop.hpp"

namespace dorami::net {

class TlsServer;

/// A TCP connection, plain or TLS, under the server, the client and the links alike. It owns its buffers, so it may be
/// destroyed at any time. An operation that fails never calls back: the stream ends instead.
class Stream {
 public:
  using Done = std::function<void()>;
  using Ended = std::function<void(const Error& why)>;

  /// `read` needs the input to be smaller than this.
  static constexpr std::size_t input_capacity = 64 * KiB;

  explicit Stream(Loop& loop);
  ~Stream();

  /// The last event. It replaces the earlier callback.
  void on_end(Ended ended);

  /// With a fingerprint, a TLS server must be vouched for by that CA.
  void connect(const Url& url, std::optional<std::string> fingerprint, Done done);
  /// Speaks TLS if the peer's first byte does. `tls` must last until `done`, or as long as the stream.
  void accept(Fd socket, const TlsServer& tls, Done done);
  [[nodiscard]] bool is_tls() const;

  /// What has been read and not yet consumed.
  [[nodiscard]] std::string_view input() const;
  void consume(std::size_t bytes);
  /// Calls back when the input has grown. It replaces the callback of a read that is still waiting.
  void read(Done done);
  /// The same, but any input that is already there will do.
  void await_input(Done done);
  /// Drops the callback of a read that is still waiting. What it brings joins the input.
  void forget_read();
  /// Whether a read would end at once, with bytes or with the end of the stream.
  [[nodiscard]] bool has_news() const;

  /// One at a time. It starts at once. If it fails it still calls back, and the stream ends once the reads have taken
  /// what the peer sent first, which may say why it left.
  void write(std::string bytes, Done done);
  /// The peer reads the end of the stream.
  void stop_writing();

  /// Each of these replaces the others. When the time runs out the stream ends.
  void allow(Duration total);
  void allow_silence(Duration longest);
  void allow_forever();

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace dorami::net
