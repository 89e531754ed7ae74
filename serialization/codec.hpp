#pragma once
#include <string>
#include <string_view>

#include "common/error.hpp"

/// Values to bytes and back, for the types that a source file has compiled with DORAMI_CODEC (archive.hpp).
/// Decoding throws an Error of Fault::damaged.
namespace dorami {

template <class T>
void encode_to(std::string& out, const T& value);

/// Takes one value off the front of `bytes`.
template <class T>
T decode_front(std::string_view& bytes);

template <class T>
std::string encode(const T& value) {
  std::string bytes;
  encode_to(bytes, value);
  return bytes;
}

template <class T>
T decode(std::string_view bytes) {
  T value = decode_front<T>(bytes);
  if (!bytes.empty()) throw Error(Fault::damaged, "the data has bytes past its end");
  return value;
}

}  // namespace dorami
