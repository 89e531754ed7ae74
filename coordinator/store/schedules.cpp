#include "coordinator/store/schedules.hpp"

#include "serialization/archive.hpp"

namespace dorami {
namespace {

std::string lender_key(JobId run) { return keys::job(run) + 'B'; }
std::string holders_key(JobId model) { return keys::job(model) + 'U'; }

}  // namespace

// That of the drafts is compiled with the other records.
extern template void encode_to(std::string&, const stored::Draft&);
DORAMI_CODEC(stored::Schedule)

JobId bundle_owner(Reader& reader, JobId job) {
  const std::optional<std::string> lender = reader.get(lender_key(job));
  return lender ? JobId{keys::number_in(*lender)} : job;
}

void hold_model(Batch& batch, JobId model, JobId holder) {
  batch.emplace_back(Put{keys::with(holders_key(model), number(holder)), {}});
  batch.emplace_back(Put{lender_key(holder), keys::with({}, number(model))});
}

void release_model(Batch& batch, JobId model, JobId holder) {
  batch.emplace_back(Erase{keys::only(keys::with(holders_key(model), number(holder)))});
  batch.emplace_back(Erase{keys::only(lender_key(holder))});
  batch.emplace_back(Put{keys::draft(model), encode(stored::Draft{})});
}

bool is_held(Reader& reader, JobId model) {
  bool found = false;
  reader.scan_keys(keys::under(holders_key(model)), [&](std::string_view) {
    found = true;
    return false;
  });
  return found;
}

std::optional<std::uint64_t> copy_inputs(Reader& reader, Batch& batch, JobId model, JobId run, std::uint64_t first,
                                         std::uint64_t budget) {
  std::optional<std::uint64_t> next;
  std::uint64_t copied = 0;
  const KeyRange parts{keys::with(keys::inputs(model), first + 1), keys::under(keys::inputs(model)).to};
  reader.scan(parts, Order::ascending, [&](std::string_view key, std::string_view list) {
    const stored::Interval span = keys::span_of_part(key);
    if (copied >= budget) {
      next = span.first;
      return false;
    }
    batch.emplace_back(Put{keys::part(keys::inputs(run), span), std::string(list)});
    copied += list.size();
    return true;
  });
  return next;
}

}  // namespace dorami
