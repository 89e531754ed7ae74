#include "common/net/openssl.hpp"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "common/error.hpp"
#include "common/text.hpp"

namespace dorami::net {
namespace {

Owned<BIO> reading(std::string_view bytes) {
  start_openssl();
  Owned<BIO> source(BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())), BIO_free_all);
  require(source != nullptr);
  return source;
}

/// Without it OpenSSL would ask on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

}  // namespace

void start_openssl() {
  // Each of these would take time from every short command, for nothing that we use.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
}

std::string openssl_failure() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

void require(bool succeeded) {
  if (!succeeded) throw Error(Fault::internal, "OpenSSL failed: " + openssl_failure());
}

std::vector<Owned<X509>> read_certificates(std::string_view pem, std::string_view what) {
  const auto source = reading(pem);
  std::vector<Owned<X509>> chain;
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, no_passphrase, nullptr)) {
    chain.emplace_back(next, X509_free);
  }
  const bool read_all = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (chain.empty() || !read_all) throw Error(Fault::bad_input, fmt::format("{} is not a certificate in PEM", what));
  return chain;
}

Owned<EVP_PKEY> read_key(std::string_view pem, std::string_view what) {
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(reading(pem).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  ERR_clear_error();
  if (!key) {
    throw Error(Fault::bad_input, fmt::format("the key of {} is not a private key in PEM with no passphrase", what));
  }
  return key;
}

std::string fingerprint_of(const X509* certificate) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require(X509_digest(certificate, EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1);
  return to_hex(digest);
}

}  // namespace dorami::net
