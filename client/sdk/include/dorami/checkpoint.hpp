#pragma once
#include <bit>
#include <cereal/cereal.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <typeinfo>

#include "dorami/json.hpp"

/// A checkpoint is a type's cereal form under a digest that also covers the type's name. These archives take whatever
/// cereal's binary ones do. Unlike those, they never allocate for a length that the bytes can't back.
namespace dorami::inline sdk::detail {

static_assert(std::endian::native == std::endian::little, "a checkpoint must read the same on every worker");

class CheckpointWriter : public cereal::OutputArchive<CheckpointWriter, cereal::AllowEmptyClassElision> {
 public:
  CheckpointWriter() : OutputArchive(this) {}
  void put(const void* data, std::size_t size) { bytes_.append(static_cast<const char*>(data), size); }
  /// The checkpoint as JSON. Throws BadValue if it is too large.
  [[nodiscard]] std::string seal(const std::type_info& type) const;

 private:
  std::string bytes_;
};

/// Each method throws BadValue.
class CheckpointReader : public cereal::InputArchive<CheckpointReader, cereal::AllowEmptyClassElision> {
 public:
  CheckpointReader(std::string_view json, const std::type_info& type);
  void take(void* data, std::size_t size);
  /// At most the bytes left, since each item takes one or more.
  std::uint64_t take_length();
  void finish() const;

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

template <class T>
  requires std::is_arithmetic_v<T>
void save(CheckpointWriter& out, const T& value) {
  out.put(&value, sizeof value);
}
template <class T>
  requires std::is_arithmetic_v<T>
void load(CheckpointReader& in, T& value) {
  std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> raw{};
  in.take(&raw, sizeof raw);
  value = static_cast<T>(raw);
}

template <class T>
void save(CheckpointWriter& out, const cereal::BinaryData<T>& block) {
  out.put(block.data, block.size);
}
template <class T>
void load(CheckpointReader& in, cereal::BinaryData<T>& block) {
  in.take(block.data, block.size);
}

template <class T>
void save(CheckpointWriter& out, const cereal::NameValuePair<T>& pair) {
  out(pair.value);
}
template <class T>
void load(CheckpointReader& in, cereal::NameValuePair<T>& pair) {
  in(pair.value);
}

template <class T>
void save(CheckpointWriter& out, const cereal::SizeTag<T>& tag) {
  out(static_cast<std::uint64_t>(tag.size));
}
template <class T>
void load(CheckpointReader& in, cereal::SizeTag<T>& tag) {
  tag.size = in.take_length();
}

/// Grows item by item, since an item in memory can be far larger than the one byte that it is sure to take.
template <class T, class Allocator>
  requires(!std::is_arithmetic_v<T>)
void load(CheckpointReader& in, std::vector<T, Allocator>& items) {
  items.clear();
  for (std::uint64_t left = in.take_length(); left > 0; --left) in(items.emplace_back());
}

template <class State>
std::string save_checkpoint(const State& state) {
  CheckpointWriter writer;
  writer(state);
  return writer.seal(typeid(State));
}

template <class State>
State load_checkpoint(std::string_view json) {
  CheckpointReader reader(json, typeid(State));
  State state{};
  reader(state);
  reader.finish();
  return state;
}

}  // namespace dorami::inline sdk::detail

CEREAL_REGISTER_ARCHIVE(dorami::detail::CheckpointWriter)
CEREAL_REGISTER_ARCHIVE(dorami::detail::CheckpointReader)
CEREAL_SETUP_ARCHIVE_TRAITS(dorami::detail::CheckpointReader, dorami::detail::CheckpointWriter)
