#pragma once
#include <map>
#include <string>

#include "coordinator/store/store.hpp"

namespace dorami::sim {

/// What is on stable storage.
class MemoryStore : public Reader {
 public:
  using Records = std::map<std::string, std::string, std::less<>>;

  void apply(const Batch& batch);
  [[nodiscard]] const Records& records() const { return records_; }

  std::optional<std::string> get(std::string_view key) override;
  void scan(const KeyRange& range, Order order, const Visit& visit) override;
  void scan_keys(const KeyRange& range, const VisitKey& visit) override;

 private:
  Records records_;
};

}  // namespace dorami::sim
