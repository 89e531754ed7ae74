#include "serialization/field.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <numeric>

#include "common/json_text.hpp"
#include "common/text.hpp"
#include "serialization/json_writer.hpp"

namespace dorami {
namespace {

constexpr std::size_t longest_quote = 60;

std::string shortened(std::string_view text) {
  return printable(text.substr(0, longest_quote)) + (text.size() > longest_quote ? "…" : "");
}

std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> row(known.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const bool same =
          std::tolower(static_cast<unsigned char>(letter)) == std::tolower(static_cast<unsigned char>(known[at - 1]));
      diagonal = std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

std::string listed(std::span<const std::string_view> names) {
  std::string list;
  for (const std::string_view name : names) list.append(list.empty() ? "" : ", ").append(name);
  return list;
}

template <class Parse>
auto parse_or_refuse(const Field& field, Parse parse) {
  const std::string_view text = field.word(longest_quote);
  decltype(parse(text)) value{};
  field.blame([&] { value = parse(text); });
  return value;
}

}  // namespace

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  if (known.empty() || word.size() > longest_quote) return "";
  const auto distance = [&](std::string_view name) -> std::size_t {
    return std::ranges::is_permutation(word, name) ? 1 : edit_distance(word, name);
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  const std::size_t slips = word.size() < 4 ? 1 : 1 + word.size() / 3;
  return distance(nearest) <= slips ? fmt::format("; did you mean '{}'?", nearest) : "";
}

std::string nearest_or_all(std::string_view word, std::span<const std::string_view> known, std::string_view plural) {
  constexpr std::size_t most_listed = 48;
  std::string hint = suggestion(word, known);
  if (!hint.empty() || known.empty()) return hint;
  return fmt::format("; the {} are {}{}", plural, listed(known.first(std::min(known.size(), most_listed))),
                     known.size() > most_listed ? ", …" : "");
}

std::string Field::path() const {
  if (parent_ == nullptr) return std::string(key_);
  const std::string above = parent_->path();
  if (parent_->kind() == Kind::list) return fmt::format("{}[{}]", above, index_);
  return above + (above.empty() ? "" : ".") + shortened(key_);
}

void Field::refuse(std::string_view why, Fault fault) const {
  const std::string where = path();
  throw DocumentError(Error(fault, fmt::format("{}: {}", where.empty() ? "the document" : where, why), where), line_);
}

void Field::refuse_unknown(std::span<const std::string_view> known) const {
  refuse("unknown field" + nearest_or_all(key_, known, "fields here"));
}

void Field::blame(const std::function<void()>& check) const {
  try {
    check();
  } catch (const Error& error) {
    refuse(printable(error.what()));
  }
}

void Field::refuse_kind(std::string_view wanted) const {
  std::string found = shortened(node_.text());
  if (kind() == Kind::null) found = "null";
  if (kind() == Kind::plain) found = "'" + found + "'";
  if (kind() == Kind::text) found = "the text \"" + found + "\"";
  if (kind() == Kind::list) found = "a list";
  if (kind() == Kind::map) found = "a map";
  const bool bare_braces = kind() == Kind::map && wanted == "text";
  refuse(fmt::format("must be {}, not {}{}", wanted, found, bare_braces ? "; put braces in quotes, as in \"{}\"" : ""));
}

std::string_view Field::text(std::uint64_t limit) const {
  if (kind() == Kind::number || kind() == Kind::boolean) refuse_kind("text");
  return word(limit);
}

std::string_view Field::word(std::uint64_t limit) const {
  const std::string_view text = node_.text();
  if (kind() == Kind::list || kind() == Kind::map || (kind() == Kind::null && text.empty())) refuse_kind("text");
  if (text.size() > limit) refuse("is longer than " + format_size(limit));
  if (text.find('\0') != std::string_view::npos) refuse("can't hold a NUL byte");
  return text;
}

std::string Field::json() const {
  std::string out;
  append_json(out);
  return out;
}

void Field::append_json(std::string& out) const {
  if (kind() == Kind::list) {
    out += '[';
    for_each_item([&](const Field& item) {
      json::separate(out);
      item.append_json(out);
    });
    out += ']';
  } else if (kind() == Kind::map) {
    out += '{';
    for_each_entry([&](std::string_view key, const Field& value) {
      json::separate(out);
      json::write(out, key);
      out += ':';
      value.append_json(out);
    });
    out += '}';
  } else if (kind() == Kind::text || (kind() == Kind::plain && !json::is_json_line(node_.text()))) {
    json::write(out, node_.text());
  } else {
    out += kind() == Kind::null ? "null" : node_.text();
  }
}

bool Field::boolean() const {
  constexpr auto spellings = std::to_array<std::string_view>({"false", "true", "no", "yes", "off", "on", "0", "1"});
  if (kind() == Kind::boolean || kind() == Kind::plain) {
    const auto* found = std::ranges::find(spellings, lower_case(node_.text()));
    if (found != spellings.end()) return (found - spellings.begin()) % 2 == 1;
  }
  refuse_kind("true or false");
}

Duration Field::duration() const { return parse_or_refuse(*this, parse_duration); }

std::uint64_t Field::size() const { return parse_or_refuse(*this, parse_size); }

std::int64_t Field::wide_integer(std::int64_t least, std::int64_t most) const {
  std::string_view text = node_.text();
  if (text.ends_with(".0")) text.remove_suffix(2);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto value = parse_integer<std::int64_t>(text);
  if ((kind() == Kind::number || kind() == Kind::plain) && value && *value >= least && *value <= most) return *value;
  using Wide = std::numeric_limits<std::int64_t>;
  refuse_kind(fmt::format("a whole number{}{}", least == Wide::min() ? "" : fmt::format(" from {}", least),
                          most == Wide::max() ? "" : fmt::format(" to {}", most)));
}

std::size_t Field::choice(std::span<const std::string_view> names) const {
  const auto found = std::ranges::find(names, node_.text());
  if (found == names.end()) refuse_kind("one of " + listed(names));
  return static_cast<std::size_t>(found - names.begin());
}

void Field::for_each_item(const std::function<void(const Field&)>& visit) const {
  if (kind() != Kind::list) refuse_kind("a list");
  std::uint32_t index = 0;
  for (const Node node : node_) {
    Field item(node, *this, {}, node.line());
    item.index_ = index++;
    visit(item);
  }
}

void Field::for_each_entry(const Visit& visit) const {
  if (kind() != Kind::map) refuse_kind("a map of keys and values");
  std::map<std::string_view, std::uint32_t> first_lines;
  // Depth first, so that an earlier merge wins over a later one, with all that it merges itself.
  for (std::vector<Node> maps{node_}; !maps.empty();) {
    const Node map = maps.back();
    maps.pop_back();
    if (map.kind() != Kind::map) refuse("<< takes a map, or a list of maps");
    std::vector<Node> merged;
    map.for_each_entry([&](Node key, Node value) {
      const Field entry(value, *this, key.text(), key.line());
      if (key.kind() == Kind::list || key.kind() == Kind::map) refuse("a key must be text");
      if (key.kind() == Kind::plain && key.text() == "<<") {
        if (value.kind() != Kind::list) return merged.push_back(value);
        for (const Node item : value) merged.push_back(item);
      } else if (const auto [first, is_new] = first_lines.try_emplace(key.text(), key.line()); is_new) {
        visit(key.text(), entry);
      } else if (map == node_) {
        entry.refuse(fmt::format("is given twice, first on line {}; remove or rename one", first->second));
      }
    });
    maps.insert(maps.end(), merged.rbegin(), merged.rend());
  }
}

}  // namespace dorami
