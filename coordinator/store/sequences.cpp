#include "coordinator/store/sequences.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

constexpr std::size_t cached_parts = 32;

Error missing_part() {
  return {Fault::not_found, "part of the job's data is not in the store; it may have been removed"};
}

/// The parts that end after `position`.
KeyRange parts_from(const std::string& sequence, std::uint64_t position) {
  return {keys::with(sequence, position + 1), keys::under(sequence).to};
}

void check_covered(Reader& reader, const std::string& sequence, std::uint64_t size, std::string_view unit) {
  std::uint64_t end = 0;
  reader.scan_keys(keys::under(sequence), [&](std::string_view key) {
    const stored::Interval span = keys::span_of_part(key);
    if (span.first != end) {
      throw Error(Fault::bad_input, fmt::format("the upload's parts leave a gap or overlap after {} {}", end, unit),
                  "upload");
    }
    end = span.end();
    return true;
  });
  if (end != size) {
    throw Error(Fault::bad_input, fmt::format("the upload has {} {}, and the job names {}", end, unit, size), "upload");
  }
}

}  // namespace

void write_inputs(Batch& batch, JobId job, std::uint64_t first, std::string_view list) {
  stored::Interval span{first, 0};
  for (std::size_t size = 0; !list.empty();) {
    const std::size_t end = list.find('\0', size);
    if (end == std::string_view::npos)
      throw Error(Fault::bad_input, fmt::format("input {} is not ended by a NUL byte", span.end()));
    if (end - size > limits::input) {
      throw Error(Fault::too_large, fmt::format("input {} is longer than {}", span.end(), format_size(limits::input)));
    }
    size = end + 1;
    ++span.count;
    if (size < input_part_size && size < list.size()) continue;
    batch.emplace_back(Put{keys::part(keys::inputs(job), span), std::string(list.substr(0, size))});
    list.remove_prefix(std::exchange(size, 0));
    span = {span.end(), 0};
  }
}

void write_bundle(Batch& batch, JobId job, std::uint64_t offset, std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += limits::piece) {
    const std::string_view part = bytes.substr(done, limits::piece);
    batch.emplace_back(Put{keys::part(keys::bundle(job), {offset + done, part.size()}), std::string(part)});
  }
}

void check_upload(Reader& reader, JobId job, std::uint64_t inputs, std::uint64_t bundle_size) {
  check_covered(reader, keys::bundle(job), bundle_size, "bytes of files");
  check_covered(reader, keys::inputs(job), inputs, "inputs");
}

std::uint64_t typical_input_size(Reader& reader, JobId job) {
  std::uint64_t size = 0;
  reader.scan(keys::under(keys::inputs(job)), Order::ascending, [&](std::string_view key, std::string_view list) {
    size = list.size() / keys::span_of_part(key).count;
    return false;
  });
  return size;
}

std::string read_bytes(Reader& reader, const std::string& sequence, stored::Interval span) {
  std::string bytes;
  if (span.count == 0) return bytes;
  bytes.reserve(span.count);
  reader.scan(parts_from(sequence, span.first), Order::ascending, [&](std::string_view key, std::string_view value) {
    const stored::Interval part = keys::span_of_part(key);
    const std::uint64_t position = span.first + bytes.size();
    if (part.first <= position && position < part.end()) {
      bytes += value.substr(position - part.first, span.count - bytes.size());
    }
    return bytes.size() < span.count;
  });
  if (bytes.size() < span.count) throw missing_part();
  return bytes;
}

std::string read_content(Reader& reader, TaskId task, Stream stream, const stored::Content& content,
                         std::uint64_t offset, std::uint64_t most) {
  std::string bytes;
  for (const stored::Segment& segment : content.segments) {
    const std::uint64_t skipped = std::min(offset, segment.size);
    offset -= skipped;
    bytes += read_bytes(reader, keys::stream(task, segment.fence, stream),
                        {skipped, std::min(segment.size - skipped, most - bytes.size())});
  }
  if (offset < content.tail.size()) bytes.append(content.tail, offset, most - bytes.size());
  return bytes;
}

InputReader::Input InputReader::at(JobId job, StepIndex step, const Payload& payload, std::uint64_t offset) {
  const List of{job, payload.spawned ? std::optional(step) : std::nullopt};
  const std::uint64_t position = payload.span.first + offset;
  const auto cached = std::ranges::find_if(parts_, [&](const Part& part) {
    return part.of == of && part.span.first <= position && position < part.span.end();
  });
  if (cached != parts_.end()) {
    parts_.splice(parts_.begin(), parts_, cached);
  } else {
    parts_.push_front(read_part(of, position));
    if (parts_.size() > cached_parts) parts_.pop_back();
  }
  const Part& part = parts_.front();
  const std::uint64_t index = position - part.span.first;
  const std::string_view entry =
      std::string_view(part.list).substr(part.starts.at(index), part.starts.at(index + 1) - part.starts[index] - 1);
  if (!payload.spawned) return {entry};
  const std::size_t space = entry.find(' ');
  return {entry.substr(space + 1), parse_integer<std::uint32_t>(entry.substr(0, space)).value_or(0)};
}

InputReader::Part InputReader::read_part(const List& of, std::uint64_t position) {
  Part part{.of = of};
  const auto& [job, step] = of;
  reader_.scan(parts_from(step ? keys::spawned(job, *step) : keys::inputs(job), position), Order::ascending,
               [&](std::string_view key, std::string_view list) {
                 part.span = keys::span_of_part(key);
                 part.list = list;
                 return false;
               });
  if (part.span.count == 0 || part.span.first > position) throw missing_part();
  part.starts.push_back(0);
  for (std::size_t end = part.list.find('\0'); end != std::string::npos; end = part.list.find('\0', end + 1)) {
    part.starts.push_back(static_cast<std::uint32_t>(end + 1));
  }
  return part;
}

}  // namespace dorami
