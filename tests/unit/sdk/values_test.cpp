#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cmath>
#include <dorami/task.hpp>

#include "tests/support/matchers.hpp"

namespace {

using dorami::detail::from_json_text;
using dorami::detail::json_text;
using dorami::detail::load_checkpoint;
using dorami::detail::save_checkpoint;

struct Shard {
  std::string table;
  std::uint32_t rows = 0;
  std::optional<std::string> note;
};
BOOST_DESCRIBE_STRUCT(Shard, (), (table, rows, note))

struct Cursor {
  std::map<std::string, std::vector<std::string>> seen;
  std::unique_ptr<double> mean;
  std::vector<bool> flags;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(CEREAL_NVP(seen), mean, flags);
  }
};

/// Saves a length with nothing behind it.
struct Boast {
  template <class Archive>
  void save(Archive& archive) const {
    archive(std::uint64_t{1} << 50U);
  }
  template <class Archive>
  void load(Archive& archive) {
    std::string text;
    archive(text);
  }
};

}  // namespace

TEST_CASE("a struct is read from a row of text, whatever other columns that has") {
  const auto shard = from_json_text<Shard>(R"({"table":"users","rows":"42","owner":"x"})");
  CHECK(json_text(shard) == R"({"table":"users","rows":42,"note":null})");
  CHECK(from_json_text<int>(R"("-7")") == -7);
  CHECK(from_json_text<Shard>(json_text(json_text(shard))).rows == 42);
}

TEST_CASE("an input that does not fit is named with its field") {
  CHECK_THROWS_WITH(from_json_text<Shard>(R"({"table":"users"})"), Says("rows: is missing"));
  CHECK_THROWS_WITH(from_json_text<Shard>(R"({"table":"users","rows":-1})"), Says("rows: "));
  CHECK_THROWS_WITH(from_json_text<int>(R"("seven")"), Says(R"("seven" does not fit)"));
  CHECK_THROWS_AS(from_json_text<std::uint8_t>("256"), dorami::BadValue);
}

TEST_CASE("an output that JSON can't hold is refused") {
  CHECK_THROWS_WITH(json_text(std::string("\xff")), Says("not UTF-8"));
  CHECK_THROWS_AS(json_text(std::vector<std::string>{"\xff"}), dorami::BadValue);
  CHECK_THROWS_AS(json_text(std::nan("")), dorami::BadValue);
}

TEST_CASE("a checkpoint comes back as it was saved") {
  const Cursor saved{{{"a", {"x", std::string("\0\xff", 2)}}}, std::make_unique<double>(0.1), {true, false}};
  const auto loaded = load_checkpoint<Cursor>(save_checkpoint(saved));
  CHECK(loaded.seen == saved.seen);
  CHECK(*loaded.mean == 0.1);
  CHECK(loaded.flags == saved.flags);
}

TEST_CASE("a checkpoint of another type, a damaged one and an oversized one are refused") {
  std::string saved = save_checkpoint(std::uint64_t{7});
  CHECK_THROWS_WITH(load_checkpoint<double>(saved), Says("another type"));
  saved[12] ^= 1;
  CHECK_THROWS_WITH(load_checkpoint<std::uint64_t>(saved), Says("damaged"));
  CHECK_THROWS_AS(load_checkpoint<int>("7"), dorami::BadValue);
  CHECK_THROWS_AS(load_checkpoint<Boast>(save_checkpoint(Boast{})), dorami::BadValue);
  CHECK_THROWS_WITH(save_checkpoint(std::string(1U << 20U, 'x')), Says("the most is"));
}
