#pragma once
#include <optional>
#include <string>

#include "coordinator/store/store.hpp"
#include "serialization/codec.hpp"
#include "serialization/snapshot.hpp"

/// Reads what it takes to run jobs.
namespace dorami {

template <class Record>
std::optional<Record> read_record(Reader& reader, const std::string& key) {
  const std::optional<std::string> bytes = reader.get(key);
  return bytes ? std::optional(decode<Record>(*bytes)) : std::nullopt;
}

/// Throws an Error of Fault::not_found.
stored::Summary read_summary(Reader& reader, JobId job);
stored::Definition read_definition(Reader& reader, JobId job);
/// All but its histories.
stored::Job read_job(Reader& reader, JobId job);
stored::Histories read_histories(Reader& reader, TaskId from, std::size_t most);
stored::Snapshot read_snapshot(Reader& reader);

Error no_such_job(JobId job);

}  // namespace dorami
