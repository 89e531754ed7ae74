#include "coordinator/store/recovery.hpp"

#include "serialization/keys.hpp"

namespace dorami {
namespace {

/// Reads records whose keys end in a step and a number.
template <class Record>
auto read_by_step(Reader& reader, const std::string& prefix) {
  std::map<std::pair<StepIndex, std::uint64_t>, Record> records;
  reader.scan(keys::under(prefix), Order::ascending, [&](std::string_view key, std::string_view value) {
    records.emplace_hint(records.end(),
                         std::pair(static_cast<StepIndex>(keys::number_in(key, 1)), keys::number_in(key)),
                         decode<Record>(value));
    return true;
  });
  return records;
}

}  // namespace

Error no_such_job(JobId job) { return {Fault::not_found, "there is no job " + to_string(job)}; }

stored::Summary read_summary(Reader& reader, JobId job) {
  auto summary = read_record<stored::Summary>(reader, keys::summary(job));
  if (!summary) throw no_such_job(job);
  return std::move(*summary);
}

stored::Definition read_definition(Reader& reader, JobId job) {
  auto definition = read_record<stored::Definition>(reader, keys::definition(job));
  if (!definition) throw no_such_job(job);
  return std::move(*definition);
}

stored::Job read_job(Reader& reader, JobId job) {
  stored::Job stored{read_definition(reader, job), read_summary(reader, job),
                     read_by_step<stored::Outcomes>(reader, keys::outcomes(job))};
  reader.scan(keys::under(keys::step(job)), Order::ascending, [&](std::string_view key, std::string_view value) {
    stored.steps.emplace(static_cast<StepIndex>(keys::number_in(key)), decode<stored::StepRecord>(value));
    return true;
  });
  if (stored.steps.empty()) return stored;
  reader.scan(keys::under(keys::seen(job)), Order::ascending, [&](std::string_view key, std::string_view digests) {
    stored.seen[static_cast<StepIndex>(keys::number_in(key, 1))] += digests;
    return true;
  });
  return stored;
}

stored::Histories read_histories(Reader& reader, TaskId from, std::size_t most) {
  stored::Histories found;
  reader.scan({keys::history(from), keys::history({from.job, from.step + 1, 0})}, Order::ascending,
              [&](std::string_view key, std::string_view value) {
                if (found.items.size() < most) {
                  found.items.emplace_back(keys::number_in(key), decode<stored::History>(value));
                } else {
                  found.next = keys::number_in(key);
                }
                return !found.next;
              });
  return found;
}

stored::Snapshot read_snapshot(Reader& reader) {
  stored::Snapshot snapshot{read_record<stored::Counters>(reader, keys::counters()).value_or(stored::Counters{})};
  reader.scan(keys::under(keys::member()), Order::ascending, [&](std::string_view, std::string_view value) {
    snapshot.members.push_back(decode<stored::Member>(value));
    return true;
  });
  reader.scan_keys(keys::under(keys::active()), [&](std::string_view key) {
    const JobId id{keys::number_in(key)};
    snapshot.jobs.push_back(read_job(reader, id));
    snapshot.jobs.back().histories = read_by_step<stored::History>(reader, keys::history(id));
    return true;
  });
  return snapshot;
}

}  // namespace dorami
