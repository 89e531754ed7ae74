#include "common/json_text.hpp"
#include "serialization/job_json.hpp"
#include "serialization/json_writer.hpp"
#include "serialization/schema_key.hpp"

namespace dorami {
namespace {

/// The entries that describe a map, with one line for each key. `more` comes before the table's keys.
template <class Target>
std::string map_schema(schema::Keys<Target> keys, const std::string& indent, std::string more = {}) {
  std::vector<std::string_view> required;
  std::string properties = std::move(more);
  for (const schema::Key<Target>& key : keys) {
    if (key.required) required.push_back(key.name);
    properties += fmt::format(R"({}{}  "{}": {{"description":)", properties.empty() ? "" : ",\n", indent, key.name);
    json::append_quoted(properties, key.meaning);
    properties += fmt::format(",{}}}", key.type);
  }
  std::string names;
  json::write(names, required);
  return fmt::format(R"({0}"type": "object",
{0}"additionalProperties": false,
{0}"required": {1},
{0}"properties": {{
{2}
{0}}})",
                     indent, names, properties);
}

template <class Target>
std::string definition(std::string_view name, schema::Keys<Target> keys) {
  return fmt::format("    \"{}\": {{\n{}\n    }}", name, map_schema(keys, "      "));
}

}  // namespace

std::string job_schema() {
  return fmt::format(R"({{
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "A Dorami job",
{},
  "definitions": {{
{},
{},
{}
  }}
}}
)",
                     map_schema(schema::job_keys(), "  ", R"(    "$schema": {"type":"string"})"),
                     definition("step", schema::step_keys()), definition("range", schema::range_keys()),
                     definition("schedule", schema::schedule_keys()));
}

}  // namespace dorami
