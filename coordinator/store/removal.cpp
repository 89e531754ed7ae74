#include "coordinator/store/removal.hpp"

#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami {

void remove_job(Batch& batch, const stored::Summary& summary) {
  batch.emplace_back(Erase{keys::only(keys::summary(summary.id))});
  if (!summary.idempotency_key.empty()) batch.emplace_back(Erase{keys::only(keys::receipt(summary.idempotency_key))});
  batch.emplace_back(Put{keys::draft(summary.id), encode(stored::Draft{})});
}

std::uint64_t erase_draft_slice(Reader& reader, Batch& batch, JobId job, std::uint64_t budget) {
  KeyRange range = keys::under(keys::job(job));
  std::uint64_t rows = 0;
  bool more = false;
  reader.scan_keys(keys::under(keys::job(job)), [&](std::string_view key) {
    more = rows == budget;
    if (more) {
      range.to = key;
    } else {
      ++rows;
    }
    return !more;
  });
  batch.emplace_back(Erase{std::move(range)});
  if (!more) batch.emplace_back(Erase{keys::only(keys::draft(job))});
  return rows + 1;
}

}  // namespace dorami
