#pragma once
#include <array>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace dorami {

class Sha256 {
 public:
  Sha256();
  void add(std::string_view bytes);
  /// Ends the digest.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::array<char, 32> sha256(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);
/// Whether `text` is 64 lower-case hex digits.
bool is_sha256(std::string_view text);
/// `bytes` bytes from the kernel's generator, in hex.
std::string random_hex(std::size_t bytes);
/// Compares in a time that does not tell where two secrets differ.
bool same_secret(std::string_view one, std::string_view other);

}  // namespace dorami
