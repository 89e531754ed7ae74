#include "common/net/certificates.hpp"

#include <fmt/core.h>
#include <openssl/bn.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <set>

#include "common/digest.hpp"
#include "common/error.hpp"
#include "common/net/address.hpp"
#include "common/net/openssl.hpp"
#include "common/text.hpp"

namespace dorami::net {
namespace {

/// Other programs do check the dates, by clocks that may be off, and nobody should have to renew.
constexpr int days_before = 366;
constexpr int days_after = 100 * 365;
constexpr std::string_view authority_name = "the cluster's CA";

std::string written(const Owned<BIO>& memory) {
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

/// A certificate in the making, for a new key.
class Draft {
 public:
  /// With no issuer it issues itself.
  Draft(const std::string& common_name, X509* issuer) : issuer_(issuer != nullptr ? issuer : certificate_.get()) {
    X509* made = certificate_.get();
    const Owned<BIGNUM> serial(BN_new(), BN_free);
    require(key_ && certificate_ && serial && X509_set_version(made, X509_VERSION_3) == 1 &&
            BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
            BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
            X509_time_adj_ex(X509_getm_notBefore(made), -days_before, 0, nullptr) != nullptr &&
            X509_time_adj_ex(X509_getm_notAfter(made), days_after, 0, nullptr) != nullptr &&
            X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
                                       reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0) == 1 &&
            X509_set_issuer_name(made, X509_get_subject_name(issuer_)) == 1 && X509_set_pubkey(made, key_.get()) == 1);
    extend(NID_subject_key_identifier, "hash");
  }

  /// `value` is in the syntax of OpenSSL's configuration files.
  void extend(int nid, const std::string& value) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer_, certificate_.get(), nullptr, nullptr, 0);
    const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, nid, value.c_str()),
                                          X509_EXTENSION_free);
    require(extension && X509_add_ext(certificate_.get(), extension.get(), -1) == 1);
  }

  /// With no key it signs itself.
  KeyPair sign(EVP_PKEY* issuer_key) {
    const Owned<BIO> certificate(BIO_new(BIO_s_mem()), BIO_free_all);
    const Owned<BIO> key(BIO_new(BIO_s_mem()), BIO_free_all);
    require(X509_sign(certificate_.get(), issuer_key != nullptr ? issuer_key : key_.get(), EVP_sha256()) > 0 &&
            PEM_write_bio_X509(certificate.get(), certificate_.get()) == 1 &&
            PEM_write_bio_PrivateKey(key.get(), key_.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1);
    return {written(certificate), written(key)};
  }

 private:
  Owned<EVP_PKEY> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free};
  Owned<X509> certificate_{X509_new(), X509_free};
  X509* issuer_;
};

std::string alternative_name(const std::string& name) {
  const bool plain = name.find_first_not_of("0123456789abcdefABCDEF.:") == std::string::npos;
  if (plain && Owned<ASN1_OCTET_STRING>(a2i_IPADDRESS(name.c_str()), ASN1_OCTET_STRING_free)) return "IP:" + name;
  if (is_host_name(std::string_view(name).substr(name.starts_with("*.") ? 2 : 0))) return "DNS:" + name;
  throw Error(
      Fault::bad_input,
      fmt::format("'{}' can't go in a certificate: give a host name or an IP address, with no port", printable(name)));
}

}  // namespace

KeyPair make_authority() {
  start_openssl();
  // A trust store that holds several clusters' CAs finds each by its name.
  Draft draft("Dorami CA " + random_hex(4), nullptr);
  draft.extend(NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
  draft.extend(NID_key_usage, "critical,keyCertSign,cRLSign");
  return draft.sign(nullptr);
}

KeyPair issue_certificate(const KeyPair& authority, const std::vector<std::string>& names) {
  std::set<std::string> distinct(names.begin(), names.end());
  distinct.insert({"localhost", "127.0.0.1", "::1"});
  std::string alternatives;
  for (const std::string& name : distinct) alternatives += (alternatives.empty() ? "" : ",") + alternative_name(name);

  const auto issuer = read_certificates(authority.certificate, authority_name);
  Draft draft("Dorami coordinator", issuer.front().get());
  draft.extend(NID_basic_constraints, "critical,CA:FALSE");
  draft.extend(NID_key_usage, "critical,digitalSignature");
  draft.extend(NID_ext_key_usage, "serverAuth");
  draft.extend(NID_authority_key_identifier, "keyid:always");
  draft.extend(NID_subject_alt_name, alternatives);
  KeyPair issued = draft.sign(read_key(authority.key, authority_name).get());
  issued.certificate += authority.certificate;
  return issued;
}

std::string fingerprint(std::string_view authority_certificate) {
  return fingerprint_of(read_certificates(authority_certificate, authority_name).front().get());
}

}  // namespace dorami::net
