#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/files.hpp"
#include "common/units.hpp"
#include "serialization/batch.hpp"

namespace dorami {

enum class Order : std::uint8_t { ascending, descending };

/// A standby takes a lease that it has seen unchanged for this long. It counts from after it read the lease, and the
/// leader from before it renewed it, so the two never overlap whatever their calendars say.
inline constexpr Duration lease_time = 3s;
/// How often a standby asks for the lead.
inline constexpr Duration standby_interval = 100ms;

/// Every key starts with a letter.
inline KeyRange all_keys() { return {"", std::string(8, '\xff')}; }

/// Reads committed records, from one thread. Calls may nest. A record that is corrupt throws an Error of
/// Fault::damaged that names the store. A shared store that is out of reach, or that this process no longer leads,
/// throws one of Fault::unavailable.
class Reader {
 public:
  /// Returns false to stop. The views last until it returns.
  using Visit = std::function<bool(std::string_view key, std::string_view value)>;
  using VisitKey = std::function<bool(std::string_view key)>;

  virtual ~Reader() = default;
  virtual std::optional<std::string> get(std::string_view key) = 0;
  virtual void scan(const KeyRange& range, Order order, const Visit& visit) = 0;
  /// Ascending, without reading the values.
  virtual void scan_keys(const KeyRange& range, const VisitKey& visit) = 0;
  /// Makes the reads in `work` cheaper. They may not see commits that end meanwhile.
  virtual void read_together(const std::function<void()>& work) { work(); }
};

/// An ordered map from keys to records, on stable storage.
class Store {
 public:
  virtual ~Store() = default;

  /// For the storage thread, before the first read or commit and again after a failure. False while another process
  /// leads; ask again soon. Once it is true, no earlier commit of any process can still take effect, and `reader` sees
  /// what a restart would see.
  virtual bool take_lead() {
    commit({});
    return true;
  }
  /// From any thread. No other process leads before this time. It moves on for as long as all is well and the store is
  /// in use, for which asking this is enough.
  [[nodiscard]] virtual TimePoint leads_until() const { return never; }
  /// Whether other processes may lead. A store that is not shared can be used with no `take_lead`.
  [[nodiscard]] virtual bool is_shared() const { return false; }
  /// Reads one record with no need to lead. For the storage thread if the store is shared, and otherwise as `reader`.
  virtual std::optional<std::string> peek(std::string_view key) { return reader().get(key); }

  /// For the event loop. It sees every commit that has returned, and never waits for one that has not.
  virtual Reader& reader() = 0;

  /// For the storage thread. Returns once the batch would survive a power cut. After an Error the outcome is unknown,
  /// but it is settled: what `reader` sees after the next `take_lead` is what a restart would see. When the
  /// Error is Fault::full, the store has given up a reserve of space, so that small commits and erasures still fit.
  virtual void commit(const Batch& batch) = 0;

  /// For the storage thread. Hands unused space back, and tries to take the reserve again. True when there is room for
  /// new work. Call it once after opening, and now and then after a Fault::full.
  virtual bool regain_room() = 0;

  /// From any thread, while commits go on. Writes a checked, consistent copy that opens as a store.
  virtual void copy_to(const Path& file) = 0;

  /// From any thread.
  [[nodiscard]] virtual std::uint64_t size_on_disk() const = 0;
};

}  // namespace dorami
