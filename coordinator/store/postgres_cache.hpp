#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/store.hpp"

namespace dorami::postgres {

struct Record {
  std::string key;
  /// Null if only the key has been read.
  std::shared_ptr<const std::string> value;
};

/// What is known of a store that nobody else writes. It knows where there are no records too, so it answers scans, and
/// all that is written into a stretch that it knows can be read back with no trip to the database.
class Cache {
 public:
  /// With neither set, the range has no record.
  struct Answer {
    std::optional<Record> record;
    /// The rest of the range, from where the cache can't tell.
    std::optional<KeyRange> unknown;
  };

  explicit Cache(std::uint64_t capacity);

  /// The first record of `range` in that order.
  Answer first(const KeyRange& range, Order order);
  void apply(const Batch& batch);
  /// `records` are all that `range` held at some time since the last `trim`. What is known already is no older.
  void learn(const KeyRange& range, const std::vector<Record>& records);
  /// Forgets what has not been used of late, until it is within its capacity.
  void trim();
  [[nodiscard]] std::uint64_t size() const { return size_; }

 private:
  enum class Kind : std::uint8_t { unknown, empty, record };
  /// From its key to the next one's. A record is at the stretch's start, and nothing else is in it.
  struct Stretch {
    Kind kind = Kind::unknown;
    bool was_used = true;
    std::shared_ptr<const std::string> value;
  };
  using Stretches = std::map<std::string, Stretch>;
  using Place = Stretches::iterator;

  Answer lowest(const KeyRange& range);
  Answer highest(const KeyRange& range);
  Place around(const std::string& key);
  /// Makes a stretch start at `key`.
  Place cut(const std::string& key);
  void set(Place place, Kind kind, std::shared_ptr<const std::string> value = nullptr);
  Place remove(Place place);
  /// Joins a stretch to the one before if that says as much. Returns the one after.
  Place join(Place place);
  void put(const Record& record);
  void erase(const KeyRange& range);

  std::uint64_t capacity_;
  std::uint64_t size_ = 0;
  /// The first starts at the empty key, and the last is unknown.
  Stretches stretches_;
  /// Where `trim` goes on.
  std::string hand_;
};

}  // namespace dorami::postgres
