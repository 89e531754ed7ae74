#include "common/net/tls.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "common/error.hpp"
#include "common/net/socket.hpp"

namespace dorami::net {
namespace {

/// ALPN lists: each name follows its length. Ours is HTTP/1.1 too, and only asks for the cluster's certificate.
constexpr std::string_view our_protocol = "\006dorami";
constexpr std::string_view protocols = "\006dorami\010http/1.1";

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, bytes_of(protocols),
                                            protocols.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/// `choose_protocol` runs after the certificate is chosen, so this looks at the raw offer.
int choose_certificate(SSL* session, int* /*alert*/, void* cluster) {
  constexpr std::size_t length_prefix = 2;
  const unsigned char* offer = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(session, TLSEXT_TYPE_application_layer_protocol_negotiation, &offer, &size) == 1 &&
      size > length_prefix &&
      std::string_view(reinterpret_cast<const char*>(offer), size).substr(length_prefix).starts_with(our_protocol)) {
    SSL_set_SSL_CTX(session, static_cast<SSL_CTX*>(cluster));
  }
  return SSL_CLIENT_HELLO_SUCCESS;
}

/// So that a Prometheus beside the coordinator can go on using its private name and the cluster's CA.
int choose_by_name(SSL* session, int* /*alert*/, void* cluster) {
  const char* name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  const auto is_named_in = [name](X509* certificate) { return X509_check_host(certificate, name, 0, 0, nullptr) == 1; };
  if (name != nullptr && !is_named_in(SSL_get_certificate(session)) &&
      is_named_in(SSL_CTX_get0_certificate(static_cast<SSL_CTX*>(cluster)))) {
    SSL_set_SSL_CTX(session, static_cast<SSL_CTX*>(cluster));
  }
  return SSL_TLSEXT_ERR_OK;
}

Owned<SSL_CTX> new_context(const SSL_METHOD* method, int oldest_version) {
  start_openssl();
  Owned<SSL_CTX> context(SSL_CTX_new(method), SSL_CTX_free);
  require(context && SSL_CTX_set_min_proto_version(context.get(), oldest_version) == 1);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  return context;
}

Owned<SSL_CTX> server_context(const KeyPair& pair, std::string_view what) {
  const auto chain = read_certificates(pair.certificate, what);
  const auto key = read_key(pair.key, what);
  if (X509_check_private_key(chain.front().get(), key.get()) != 1) {
    ERR_clear_error();
    throw Error(Fault::bad_input,
                fmt::format("the key does not match {}: give the key that it was made for, and put the server's "
                            "certificate first in a chain",
                            what));
  }
  auto context = new_context(TLS_server_method(), TLS1_2_VERSION);
  bool usable = SSL_CTX_use_certificate(context.get(), chain.front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1;
  for (std::size_t at = 1; usable && at < chain.size(); ++at) {
    usable = SSL_CTX_add1_chain_cert(context.get(), chain[at].get()) == 1;
  }
  if (!usable) throw Error(Fault::bad_input, fmt::format("{} is unusable: {}", what, openssl_failure()));
  require(SSL_CTX_set_cipher_list(context.get(), "ECDHE+AESGCM:ECDHE+CHACHA20") == 1);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_alpn_select_cb(context.get(), choose_protocol, nullptr);
  return context;
}

Owned<SSL_CTX> client_context() {
  auto context = new_context(TLS_client_method(), TLS1_3_VERSION);
  require(SSL_CTX_set1_groups_list(context.get(), "X25519") == 1 &&
          SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256") == 1 &&
          SSL_CTX_set_alpn_protos(context.get(), bytes_of(protocols), protocols.size()) == 0);
  // OpenSSL's own check of the chain has nothing to trust here, so it would only take time.
  SSL_CTX_set_cert_verify_callback(context.get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  return context;
}

Owned<SSL> session_of(SSL_CTX* context) {
  Owned<SSL> session(SSL_new(context), SSL_free);
  require(session != nullptr);
  return session;
}

}  // namespace

TlsServer::TlsServer(const ServerCertificates& certificates)
    : cluster_(server_context(certificates.cluster, "the cluster's certificate")), own_(nullptr, SSL_CTX_free) {
  if (!certificates.own) return;
  own_ = server_context(*certificates.own, "the TLS certificate");
  SSL_CTX_set_client_hello_cb(own_.get(), choose_certificate, cluster_.get());
  SSL_CTX_set_tlsext_servername_callback(own_.get(), choose_by_name);
  SSL_CTX_set_tlsext_servername_arg(own_.get(), cluster_.get());
}

Owned<SSL> TlsServer::new_session() const { return session_of(own_ ? own_.get() : cluster_.get()); }

Owned<SSL> new_client_session(const Address& server) {
  static const Owned<SSL_CTX> context = client_context();
  auto session = session_of(context.get());
  // For proxies that route by name.
  if (known_endpoints(server).empty()) SSL_set_tlsext_host_name(session.get(), server.host.c_str());
  return session;
}

bool is_vouched_for(const SSL* session, std::string_view fingerprint) {
  X509* leaf = SSL_get0_peer_certificate(session);
  const STACK_OF(X509)* chain = SSL_get_peer_cert_chain(session);
  for (int at = 0; leaf != nullptr && at < sk_X509_num(chain); ++at) {
    const X509* authority = sk_X509_value(chain, at);
    if (fingerprint_of(authority) != fingerprint) continue;
    // Anyone can show the CA's certificate. Only its signature on the leaf proves anything.
    const bool is_signed = X509_verify(leaf, X509_get0_pubkey(authority)) == 1;
    ERR_clear_error();
    return is_signed;
  }
  return false;
}

}  // namespace dorami::net
