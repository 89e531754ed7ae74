#pragma once
#include <algorithm>
#include <cereal/cereal.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/variant.hpp>
#include <chrono>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.hpp"
#include "common/fields.hpp"
#include "serialization/codec.hpp"

/// A cereal archive that is safe on bytes from anywhere. cereal's own binary archives allocate whatever a length prefix
/// asks for, and check neither enums nor trailing bytes.
///
/// Integers are LEB128, signed ones zigzagged. A string or a list is its length and its items. A struct is its number
/// of fields and those fields, so a record from before a field was added still loads, and a newer one is refused.
///
/// This header is slow to compile: include codec.hpp, and instantiate a type once with DORAMI_CODEC.
namespace dorami {

class ByteWriter : public cereal::OutputArchive<ByteWriter, cereal::AllowEmptyClassElision> {
 public:
  explicit ByteWriter(std::string& out) : OutputArchive(this), out_(out) {}

  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_ += static_cast<char>(value | 0x80);
    out_ += static_cast<char>(value);
  }
  void put(std::string_view bytes) {
    put(bytes.size());
    out_ += bytes;
  }

 private:
  std::string& out_;
};

class ByteReader : public cereal::InputArchive<ByteReader, cereal::AllowEmptyClassElision> {
 public:
  explicit ByteReader(std::string_view& in) : InputArchive(this), in_(in) {}

  [[noreturn]] static void refuse(const char* why) { throw Error(Fault::damaged, why); }

  std::uint64_t take() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      if (in_.empty()) refuse("the data is truncated");
      const auto byte = static_cast<std::uint8_t>(in_.front());
      in_.remove_prefix(1);
      if (shift == 63 && byte > 1) refuse("a number is too large");
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
  }
  /// Every item takes at least a byte, so a true length is at most the bytes left.
  std::size_t take_length() {
    const std::uint64_t length = take();
    if (length > in_.size()) refuse("the data is truncated");
    return length;
  }
  std::string_view take_bytes() {
    const std::size_t length = take_length();
    const std::string_view bytes = in_.substr(0, length);
    in_.remove_prefix(length);
    return bytes;
  }

 private:
  std::string_view& in_;
};

template <std::integral T>
void save(ByteWriter& out, const T& value) {
  if constexpr (std::is_signed_v<T>) {
    const auto wide = static_cast<std::int64_t>(value);
    out.put((static_cast<std::uint64_t>(wide) << 1) ^ static_cast<std::uint64_t>(wide >> 63));
  } else {
    out.put(static_cast<std::uint64_t>(value));
  }
}

template <std::integral T>
void load(ByteReader& in, T& value) {
  const std::uint64_t raw = in.take();
  if constexpr (std::is_signed_v<T>) {
    const auto wide = static_cast<std::int64_t>((raw >> 1) ^ (0 - (raw & 1)));
    if (!std::in_range<T>(wide)) ByteReader::refuse("a number is out of range");
    value = static_cast<T>(wide);
  } else {
    if (raw > static_cast<std::uint64_t>(std::numeric_limits<T>::max())) ByteReader::refuse("a number is out of range");
    value = static_cast<T>(raw);
  }
}

inline void save(ByteWriter& out, const std::string& text) { out.put(text); }
inline void load(ByteReader& in, std::string& text) { text = in.take_bytes(); }

template <class T>
void save(ByteWriter& out, const std::vector<T>& items) {
  out.put(items.size());
  for (const T& item : items) out(item);
}

/// Reserves for few items, since an item in memory can be far larger than the one byte that it is sure to take.
template <class T>
void load(ByteReader& in, std::vector<T>& items) {
  items.clear();
  std::size_t left = in.take_length();
  items.reserve(std::min<std::size_t>(left, 256));
  for (; left > 0; --left) in(items.emplace_back());
}

template <class Rep, class Period>
void save(ByteWriter& out, const std::chrono::duration<Rep, Period>& span) {
  out(span.count());
}

template <class Rep, class Period>
void load(ByteReader& in, std::chrono::duration<Rep, Period>& span) {
  Rep count{};
  in(count);
  // Leaves room to add and scale durations without overflow.
  constexpr Rep largest = std::numeric_limits<Rep>::max() / 1024;
  if (count > largest || count < -largest) ByteReader::refuse("a duration is out of range");
  span = std::chrono::duration<Rep, Period>(count);
}

template <class Clock, class Span>
void save(ByteWriter& out, const std::chrono::time_point<Clock, Span>& time) {
  out(time.time_since_epoch());
}

template <class Clock, class Span>
void load(ByteReader& in, std::chrono::time_point<Clock, Span>& time) {
  Span span{};
  in(span);
  time = std::chrono::time_point<Clock, Span>(span);
}

template <Described T>
void save(ByteWriter& out, const T& object) {
  out.put(boost::mp11::mp_size<FieldsOf<T>>::value);
  for_each_field(object, [&](const char*, const auto& field) { out(field); });
}

template <Described T>
void load(ByteReader& in, T& object) {
  std::uint64_t left = in.take();
  if (left > boost::mp11::mp_size<FieldsOf<T>>::value) ByteReader::refuse("the data is from a newer version of Dorami");
  if (left == 0 && !std::is_empty_v<T>) ByteReader::refuse("a record has no fields");
  for_each_field(object, [&]<class Field>(const char*, Field& field) {
    if (left == 0) return;
    --left;
    in(field);
    if constexpr (DescribedEnum<Field>) {
      if (boost::describe::enum_to_string(field, nullptr) == nullptr) ByteReader::refuse("a choice is out of range");
    }
  });
}

// What cereal's own containers ask of an archive.
template <class T>
void save(ByteWriter& out, const cereal::NameValuePair<T>& pair) {
  out(pair.value);
}
template <class T>
void load(ByteReader& in, cereal::NameValuePair<T>& pair) {
  in(pair.value);
}
template <class T>
void save(ByteWriter& out, const cereal::SizeTag<T>& tag) {
  out.put(static_cast<std::uint64_t>(tag.size));
}
template <class T>
void load(ByteReader& in, cereal::SizeTag<T>& tag) {
  tag.size = in.take_length();
}

template <class T>
void encode_to(std::string& out, const T& value) {
  ByteWriter writer(out);
  writer(value);
}

template <class T>
T decode_front(std::string_view& bytes) {
  ByteReader reader(bytes);
  T value{};
  try {
    reader(value);
  } catch (const cereal::Exception& error) {
    ByteReader::refuse(error.what());
  }
  return value;
}

}  // namespace dorami

CEREAL_SETUP_ARCHIVE_TRAITS(dorami::ByteReader, dorami::ByteWriter)

/// Compiles the codec of a type. Use it once, inside namespace dorami.
#define DORAMI_CODEC(Type)                            \
  template void encode_to(std::string&, const Type&); \
  template auto decode_front<Type>(std::string_view&) -> std::type_identity_t<Type>;
