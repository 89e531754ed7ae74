#pragma once
#include <cstdint>

#include "coordinator/store/store.hpp"
#include "serialization/records.hpp"

/// Removing a job takes one small commit, and its rows go in slices afterwards, so that no commit is long and a full
/// disk can still be freed.
namespace dorami {

/// Makes an ended job vanish, and leaves its rows as a draft that has expired.
void remove_job(Batch& batch, const stored::Summary& summary);
/// Erases up to `budget` of a draft's rows, and the draft itself once none is left. Returns how many records that
/// takes.
std::uint64_t erase_draft_slice(Reader& reader, Batch& batch, JobId job, std::uint64_t budget);

}  // namespace dorami
