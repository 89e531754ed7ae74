#include "common/inputs.hpp"

#include "common/json_text.hpp"
#include "common/text.hpp"

namespace dorami {

std::string tag_text(std::string_view text) {
  if (!text.starts_with(json_tag) && text.find('\0') == std::string_view::npos) return std::string(text);
  std::string tagged(1, json_tag);
  json::append_quoted(tagged, is_utf8(text) ? std::string(text) : printable(text));
  return tagged;
}

std::string tag_json(std::string_view json) {
  const std::string_view value = json::Cursor(json).value();
  return value.starts_with('"') ? tag_text(json::text_of(value)) : json_tag + std::string(value);
}

std::string untag(std::string_view tagged) {
  return tagged.starts_with(json_tag) ? json::text_of(tagged.substr(1)) : std::string(tagged);
}

std::optional<std::string> field_of(std::string_view tagged, std::string_view name) {
  if (!tagged.starts_with(json_tag)) return std::nullopt;
  for (std::optional<std::string_view> object = tagged.substr(1); object;) {
    if (const auto value = json::member(*object, name)) return json::text_of(*value);
    const std::size_t dot = name.find('.');
    if (dot == std::string_view::npos) break;
    object = json::member(*object, name.substr(0, dot));
    name.remove_prefix(dot + 1);
  }
  return std::nullopt;
}

}  // namespace dorami
