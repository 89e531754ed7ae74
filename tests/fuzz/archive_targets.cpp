#include <array>

#include "fuzz.hpp"
#include "serialization/codec.hpp"
#include "serialization/collected.hpp"
#include "serialization/records.hpp"
#include "serialization/wire.hpp"

namespace dorami::fuzz {
namespace {

/// Values end to end, as in a frame. Whatever is read can be written, and those bytes read back as the same.
template <class T>
void read_values(std::string_view bytes) {
  while (!bytes.empty()) {
    const T value = decode_front<T>(bytes);
    const std::string written = must([&] { return encode(value); });
    invariant(must([&] { return encode(decode<T>(written)); }) == written, "a value survives its bytes");
  }
}

/// The first byte chooses the type.
template <class... T>
void read_one_of(std::string_view bytes) {
  constexpr std::array<Target, sizeof...(T)> readers{read_values<T>...};
  const Target reader = readers[take_byte(bytes) % readers.size()];
  reader(bytes);
}

DORAMI_FUZZ(frames) { read_one_of<wire::FromWorker, wire::ToWorker, CollectedFile>(bytes); }

DORAMI_FUZZ(records) {
  using namespace stored;
  read_one_of<Counters, Credentials, Member, Definition, Summary, StepRecord, Receipt, Draft, Outcomes, History,
              Results, FeedEntry>(bytes);
}

}  // namespace
}  // namespace dorami::fuzz
