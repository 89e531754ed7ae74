#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "common/spec.hpp"

/// An input is stored as bytes with no NUL. For a step that is a `handler` or has `records`, and in a Spawn, it is
/// tagged: a record separator (0x1e) in front marks one line of valid JSON, and all else is plain text. Text that
/// itself starts with that byte is stored as a JSON string. For other steps every input is plain text.
namespace dorami {

inline constexpr char json_tag = '\x1e';

inline bool has_tagged_inputs(const StepSpec& step) { return step.handler || step.records; }

/// The tagged form of plain text.
std::string tag_text(std::string_view text);
/// The tagged form of one line of valid JSON. A string becomes plain text where it can.
std::string tag_json(std::string_view json);
/// What a command sees of a tagged input: text as it is, a JSON string's content, and any other JSON as it is written.
std::string untag(std::string_view tagged);
/// The same for one field of an object. "a.b" is also the field b of the field a.
std::optional<std::string> field_of(std::string_view tagged, std::string_view name);

}  // namespace dorami
