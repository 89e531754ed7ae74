#pragma once
#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// What certificates.cpp and tls.cpp share.
namespace dorami::net {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// Call before anything else of OpenSSL.
void start_openssl();
/// Takes the reason for the last failure out of OpenSSL's queue.
std::string openssl_failure();
/// Throws an Error unless a call that only a lack of memory should fail has succeeded.
void require(bool succeeded);

/// At least one. Throws an Error that names `what`.
std::vector<Owned<X509>> read_certificates(std::string_view pem, std::string_view what);
Owned<EVP_PKEY> read_key(std::string_view pem, std::string_view what);
std::string fingerprint_of(const X509* certificate);

}  // namespace dorami::net
