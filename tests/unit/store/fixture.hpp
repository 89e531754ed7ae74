#pragma once
#include <cstdlib>
#include <map>
#include <optional>
#include <random>

#include "common/error.hpp"
#include "common/units.hpp"
#include "coordinator/store/sqlite_store.hpp"

namespace dorami::test {

using Records = std::map<std::string, std::string>;

inline KeyRange everything() { return {"", "\xff\xff\xff"}; }

struct StoreFolder {
  StoreFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "dorami-store-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw system_error("can't make " + pattern);
    path = pattern;
    file = path / "store.db";
    wal = path / "store.db-wal";
  }
  StoreFolder(const StoreFolder&) = delete;
  StoreFolder& operator=(const StoreFolder&) = delete;
  ~StoreFolder() {
    std::error_code failure;
    remove_all(path, failure);
  }

  Path path;
  Path file;
  Path wal;
};

inline Records records_of(Store& store) {
  Records records;
  store.reader().scan(everything(), Order::ascending,
                      [&](auto key, auto value) { return records.emplace(key, value).second; });
  return records;
}

inline Records changed(Records records, const Batch& batch) {
  for (const auto& change : batch) {
    if (const auto* put = std::get_if<Put>(&change)) {
      records[put->key] = put->value;
    } else if (const auto& range = std::get<Erase>(change).range; range.from < range.to) {
      records.erase(records.lower_bound(range.from), records.lower_bound(range.to));
    }
  }
  return records;
}

inline Batch random_batch(std::mt19937& random, std::size_t largest_value) {
  const auto key = [&] { return std::to_string(random() % 40); };
  Batch batch;
  for (auto left = 1 + random() % 6; left > 0; --left) {
    if (random() % 8 == 0) {
      batch.emplace_back(Erase{{key(), key()}});
    } else {
      const std::size_t size = random() % (random() % 2 == 0 ? 100 : largest_value);
      batch.emplace_back(Put{key(), std::to_string(random()) + std::string(size, static_cast<char>(random()))});
    }
  }
  return batch;
}

template <class Action>
std::optional<Error> error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

}  // namespace dorami::test
