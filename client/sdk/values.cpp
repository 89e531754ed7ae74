#include <fmt/core.h>

#include <boost/crc.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "common/error.hpp"
#include "common/json_text.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "dorami/checkpoint.hpp"

namespace dorami::inline sdk::detail {
namespace {

constexpr std::size_t digest_size = 8;

std::string shown(std::string_view text) { return printable(text.substr(0, limits::name)); }

Json parse_or_fail(std::string_view json, boost::json::error_code& failure) {
  boost::json::parse_options options;
  options.max_depth = limits::value_depth;
  return boost::json::parse(json, failure, {}, options);
}

std::string digest_of(const std::type_info& type, std::string_view base64) {
  boost::crc_32_type sum;
  for (const std::string_view part : {std::string_view(type.name()), base64})
    sum.process_bytes(part.data(), part.size());
  return fmt::format("{:08x}", sum.checksum());
}

[[noreturn]] void refuse_checkpoint() {
  throw BadValue("the checkpoint is damaged, or was saved as another type or by another program");
}

}  // namespace

void append_text(std::string& out, std::string_view text) {
  if (!is_utf8(text)) throw BadValue(fmt::format("'{}' is not UTF-8, so JSON can't hold it", shown(text)));
  json::append_quoted(out, text);
}

void append_value(std::string& out, const Json& value) {
  const std::string text = boost::json::serialize(value);
  if (!json::is_json_line(text)) {
    throw BadValue(fmt::format("JSON can't hold {}: it has NaN, infinity, text that is not UTF-8, or over {} levels",
                               shown(text), limits::value_depth));
  }
  out += text;
}

std::string text_of(std::string_view json) { return json::text_of(json); }

Json parse(std::string_view json) {
  boost::json::error_code failure;
  Json value = parse_or_fail(json, failure);
  if (failure) throw BadValue("it is not JSON");
  return value;
}

Json parse_again(const Json& value) {
  boost::json::error_code gives_null;
  Json spelt = value.is_string() ? parse_or_fail(value.get_string(), gives_null) : Json();
  if (spelt.is_string()) spelt = nullptr;
  return spelt;
}

void refuse_value(std::string_view json, std::string_view why) {
  throw BadValue(fmt::format("{} does not fit its type: {}", shown(json), why));
}

std::string CheckpointWriter::seal(const std::type_info& type) const {
  const std::string base64 = to_base64(bytes_);
  std::string json = fmt::format(R"("{}{}")", digest_of(type, base64), base64);
  if (json.size() > limits::checkpoint) {
    throw BadValue(fmt::format("the checkpoint takes {}, and the most is {}", format_size(bytes_.size()),
                               format_size(limits::checkpoint / 4 * 3)));
  }
  return json;
}

CheckpointReader::CheckpointReader(std::string_view json, const std::type_info& type) : InputArchive(this) {
  const std::string text = text_of(json);
  const std::string_view base64 = std::string_view(text).substr(std::min(digest_size, text.size()));
  if (!text.starts_with(digest_of(type, base64))) refuse_checkpoint();
  bytes_ = from_base64(base64);
}

void CheckpointReader::take(void* data, std::size_t size) {
  if (size > bytes_.size() - taken_) refuse_checkpoint();
  taken_ += bytes_.copy(static_cast<char*>(data), size, taken_);
}

std::uint64_t CheckpointReader::take_length() {
  std::uint64_t length = 0;
  take(&length, sizeof length);
  if (length > bytes_.size() - taken_) refuse_checkpoint();
  return length;
}

void CheckpointReader::finish() const {
  if (taken_ != bytes_.size()) refuse_checkpoint();
}

}  // namespace dorami::inline sdk::detail
