#include "serialization/keys.hpp"

#include <array>
#include <boost/endian/conversion.hpp>

#include "common/error.hpp"

namespace dorami::keys {

constexpr std::size_t number_size = sizeof(std::uint64_t);

std::string with(std::string prefix, std::uint64_t number) {
  std::array<unsigned char, number_size> bytes{};
  boost::endian::store_big_u64(bytes.data(), number);
  prefix.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return prefix;
}

std::uint64_t number_in(std::string_view key, std::size_t back) {
  const std::size_t from_end = (back + 1) * number_size;
  if (key.size() < from_end) throw Error(Fault::damaged, "a key of the store is too short");
  return boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(key.data() + key.size() - from_end));
}

KeyRange under(const std::string& prefix) {
  // Every prefix starts with a letter, so something is left to step.
  std::string after = prefix.substr(0, prefix.find_last_not_of('\xff') + 1);
  after.back() = static_cast<char>(static_cast<unsigned char>(after.back()) + 1);
  return {prefix, std::move(after)};
}

KeyRange only(const std::string& key) { return {key, key + '\0'}; }

std::string stream(TaskId task, Fence fence, Stream which) {
  return with(with(with(job(task.job) + 's', task.step), task.index), number(fence)) + name_of(which).front();
}

}  // namespace dorami::keys
