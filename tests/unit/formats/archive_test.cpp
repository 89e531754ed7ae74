#include <sys/resource.h>

#include <random>

#include "common/text.hpp"
#include "serialization/codec.hpp"
#include "serialization/wire.hpp"
#include "tests/support/matchers.hpp"

using namespace dorami;
using namespace std::string_literals;

namespace {

/// Makes random values of any wire type, and writes down each leaf, so that two values can be compared without the
/// codec under test.
class Values {
 public:
  explicit Values(std::uint64_t seed) : random_(seed) {}
  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  template <class T>
  T make() {
    T value{};
    if constexpr (Described<T>) {
      for_each_field(value, [&]<class Field>(const char*, Field& field) { field = make<Field>(); });
    } else if constexpr (DescribedEnum<T>) {
      value = static_cast<T>(below(boost::mp11::mp_size<boost::describe::describe_enumerators<T>>::value));
    } else if constexpr (std::is_same_v<T, bool>) {
      value = below(2) == 1;
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const std::uint64_t bits = random_() >> below(64);
      value = static_cast<T>(below(4) == 0 ? ~bits : bits);
    } else if constexpr (std::is_same_v<T, Duration>) {
      value = Duration(make<std::int64_t>() / 2048);
    } else if constexpr (requires { value.index(); }) {
      boost::mp11::mp_with_index<std::variant_size_v<T>>(
          below(std::variant_size_v<T>), [&](auto index) { value = make<std::variant_alternative_t<index, T>>(); });
    } else if constexpr (requires { value.has_value(); }) {
      if (below(2) == 1) value = make<typename T::value_type>();
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (auto left = below(3); left > 0; --left) value[make<std::string>()] = make<typename T::mapped_type>();
    } else {
      for (auto left = below(5); left > 0; --left) value.push_back(make<typename T::value_type>());
    }
    return value;
  }

  template <class T>
  static std::string leaves(const T& value) {
    std::string text;
    if constexpr (Described<T>) {
      for_each_field(value, [&](const char*, const auto& field) { text += leaves(field); });
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      text = std::to_string(static_cast<std::int64_t>(value));
    } else if constexpr (std::is_same_v<T, Duration>) {
      text = leaves(value.count());
    } else if constexpr (requires { value.index(); }) {
      text = leaves(value.index()) + std::visit([](const auto& held) { return leaves(held); }, value);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) text = leaves(*value);
    } else if constexpr (requires { value.second; }) {
      text = leaves(value.first) + leaves(value.second);
    } else {
      for (const auto& item : value) text += leaves(item);
    }
    return "(" + text + ")";
  }

 private:
  std::mt19937_64 random_;
};

/// Any exception but the codec's own fails the test.
template <class Message>
std::optional<Message> try_decode(std::string_view bytes) {
  // An exact allocation, so that a sanitizer sees a read past the end.
  const std::vector<char> exact(bytes.begin(), bytes.end());
  try {
    return decode<Message>({exact.data(), exact.size()});
  } catch (const Error& error) {
    if (error.fault() != Fault::damaged) throw;
    return std::nullopt;
  }
}

std::uint64_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::uint64_t>(usage.ru_maxrss) * KiB;
}

template <class Message>
std::string hex(const Message& message) {
  return to_hex(encode(message));
}

}  // namespace

TEMPLATE_TEST_CASE("a message reads back whole, and no part of it does", "", wire::FromWorker, wire::ToWorker) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const auto message = Values(seed).make<TestType>();
    const std::string bytes = encode(message);
    REQUIRE(Values::leaves(decode<TestType>(bytes)) == Values::leaves(message));
    REQUIRE(!try_decode<TestType>(bytes + '\0'));
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      if (try_decode<TestType>(std::string_view(bytes).substr(0, size))) FAIL("accepted a prefix of " << size);
    }
  }
}

TEMPLATE_TEST_CASE("a damaged message is refused, or is a valid one", "", wire::FromWorker, wire::ToWorker) {
  const std::uint64_t memory_before = peak_memory();
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    CAPTURE(seed);
    Values values(seed);
    std::string bytes = encode(values.make<TestType>());
    for (auto left = 1 + values.below(3); left > 0; --left) {
      // The second reads as a length of 4 GiB.
      const std::string damage = values.below(2) == 0 ? std::string(1, values.make<char>()) : "\xff\xff\xff\xff\x0f";
      const std::size_t at = values.below(bytes.size());
      bytes.replace(at, values.below(2), damage);
    }
    const auto message = try_decode<TestType>(bytes);
    if (message) REQUIRE(Values::leaves(decode<TestType>(encode(*message))) == Values::leaves(*message));
    refused += message ? 0 : 1;
  }
  CHECK(refused > 1000);
  CHECK(peak_memory() - memory_before < GiB);
}

TEST_CASE("a record may lack later fields, but not have unknown ones") {
  CHECK(std::get<wire::Started>(decode<wire::FromWorker>("\x04\x01\x09")).fence == Fence{9});
  CHECK_THROWS_WITH(decode<wire::FromWorker>("\x04\x03\x09\x02\x02"), Says("newer version"));
  CHECK_THROWS_WITH(decode<wire::FromWorker>("\x06\x02\x09\x07"), Says("out of range"));
}

// A change here breaks running clusters, and needs a new version in wire::link_path.
TEST_CASE("the wire format is pinned") {
  using namespace wire;
  CHECK(link_path == "/v1/link/1");
  CHECK(hex(ToWorker(Ping{300})) == "0401ac02");
  CHECK(hex(FromWorker(Started{Fence{1}, -1us})) == "04020101");
  const Held held{Fence{5}, {JobId{6}, 7, 8}, 2, 1ms};
  const StepSpec step{.name = "s",
                      .run = {"x"},
                      .inputs = InputSlice{1, 2},
                      .range = Range{-1, 9, 2},
                      .env = {{"k", "v"}},
                      .priority = 3,
                      .timeout = 4us,
                      .retries = 5,
                      .on_lost = OnLost::fail,
                      .limit = 6,
                      .region = "r"};
  std::string from_worker;
  for (const FromWorker& message : std::vector<FromWorker>{
           Hello{"n", "i", "b", "r", 4, {{"k", "v"}}, {{"g", 2}}, "1", true, {held}, {JobId{6}}}, Pong{1},
           Piece{Fence{1}, Stream::log, 2, "p"}, Checkpoint{Fence{1}, 2, "c"}, Progress{Fence{1}, 2, 3},
           Finished{Fence{1}, Ending::signalled, 137, "e", 2us, {3, "o"}, {4, "l"}}, Returned{{Fence{1}}}, Mark{1},
           Fetch{JobId{1}, 2, 3}, Draining{}, Goodbye{}}) {
    from_worker += hex(message) + " ";
  }
  CHECK(from_worker ==
        "000b016e0169016201720401016b0176010167020131010105050306070802d00f010106 020101 06040101020170 "
        "080301020163 0a03010203 0c09010192020165040203016f0204016c02000001 0e010101 100101 1203010203 1400 1600 ");
  std::string to_worker;
  for (const ToWorker& message : std::vector<ToWorker>{
           Welcome{6s, {Fence{1}}, {JobId{2}}}, Refusal{"r"}, JobOrder{JobId{1}, {{"p", 2, "h", true}}},
           StepOrder{JobId{1}, 2, step, true}, Assign{{JobId{1}, 2, 3}, Fence{4}, 1, 5, -6, 7, {"i"}, "c", 8},
           Recall{{Fence{1}}}, Drop{{Fence{1}}}, Reprioritise{JobId{1}, -2}, Forget{JobId{1}}, Ack{1},
           FileData{JobId{1}, 2, "d"}, Drain{1us}}) {
    to_worker += hex(message) + " ";
  }
  CHECK(to_worker ==
        "000380b6dc0501010102 02010172 0602010104017002016801 "
        "08040102220173010178000002010200030112000201016b017600060008010580897a0100060101720000808080800100000100000100"
        "000001010101000001 "
        "0a0d030102030401050b0e0101690001630800010100 0c010101 0e010101 10020103 120101 140101 160301020164 18010002 ");
}
