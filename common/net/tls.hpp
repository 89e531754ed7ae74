#pragma once
#include <string>
#include <string_view>

#include "common/net/http_server.hpp"
#include "common/net/openssl.hpp"

namespace dorami::net {

/// The server's side of TLS. It must outlive the handshakes of its sessions.
class TlsServer {
 public:
  /// Throws an Error if a certificate or a key is unusable.
  explicit TlsServer(const ServerCertificates& certificates);
  [[nodiscard]] Owned<SSL> new_session() const;

 private:
  Owned<SSL_CTX> cluster_;
  Owned<SSL_CTX> own_;
};

/// Its handshake proves only that the server holds the key of the leaf that it shows. Ask `is_vouched_for` next.
Owned<SSL> new_client_session(const Address& server);

/// Whether the server's leaf was signed by the CA with this fingerprint. Names and dates don't count: that CA signs
/// coordinators alone, and they are reached through tunnels and by machines whose clocks are off.
bool is_vouched_for(const SSL* session, std::string_view fingerprint);

}  // namespace dorami::net
