#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "client/cli/command.hpp"
#include "client/document_file.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

std::string key_of(std::string_view name) {
  std::string key(name);
  std::ranges::replace(key, '-', '_');
  return key;
}

void add_variable(const Option& option, Arguments& arguments) {
  const std::string text = environment_variable(option.variable());
  if (text.empty() || arguments.has(option)) return;
  std::vector<std::string> values;
  for (const std::string_view value : split(text, option.repeat == Repeat::last_wins ? '\0' : ',')) {
    if (!value.empty()) values.emplace_back(value);
  }
  if (values.empty()) return;
  arguments.settings.try_emplace(&option, option, Setting::Origin::variable, option.variable(), std::move(values));
}

std::vector<std::string> config_values(const Option& option, const Field& field, const Path& folder) {
  std::vector<std::string> values;
  const auto add = [&](const Field& item) {
    const std::string_view word = item.word(limits::step_text);
    values.push_back(option.takes_path() && !word.empty() ? (folder / word).string() : std::string(word));
  };
  if (field.kind() == Kind::map && option.repeat == Repeat::pairs) {
    field.for_each_entry([&](std::string_view name, const Field& value) {
      values.push_back(fmt::format("{}={}", name, value.word(limits::step_text)));
    });
  } else if (field.kind() == Kind::list && option.repeat != Repeat::last_wins) {
    field.for_each_item(add);
  } else if (field.kind() != Kind::null) {
    add(field);
  }
  return values;
}

void add_config_file(const Path& file, const Options& options, Arguments& arguments) {
  std::vector<std::string> keys;
  for (const Option* option : options) keys.push_back(key_of(option->name));
  client::read_document_file(file, [&](const Field& document) {
    document.for_each_entry([&](std::string_view name, const Field& field) {
      const auto found = std::ranges::find_if(options, [key = key_of(name)](const Option* option) {
        const std::string own = key_of(option->name);
        return key == own || (option->repeat != Repeat::last_wins && key == own + 's');
      });
      if (found == options.end()) field.refuse_unknown(std::vector<std::string_view>(keys.begin(), keys.end()));
      std::vector<std::string> values = config_values(**found, field, file.parent_path());
      if (values.empty()) return;
      arguments.settings.try_emplace(*found, **found, Setting::Origin::file,
                                     fmt::format("{}:{}: {}", file.string(), field.line(), name), std::move(values));
    });
  });
}

}  // namespace

std::string Option::variable() const {
  std::string text = "DORAMI_" + key_of(name);
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options all_of(std::span<const Option> table) {
  Options options;
  for (const Option& option : table) options.push_back(&option);
  return options;
}

Setting::Setting(const Option& option, Origin origin, std::string source, std::vector<std::string> values)
    : origin_(origin), source_(std::move(source)), values_(std::move(values)) {
  if (option.repeat == Repeat::last_wins) {
    document_.add(Kind::plain, values_.back());
    return;
  }
  if (option.repeat == Repeat::list) {
    document_.open(Kind::list);
    for (const std::string& value : values_) document_.add(Kind::plain, value);
    document_.close();
    return;
  }
  std::map<std::string_view, std::string_view> pairs;
  for (const std::string_view pair : values_) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw Error(Fault::bad_input, fmt::format("{}: must be {}, not '{}'", source_, option.value, pair));
    }
    pairs[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  document_.open(Kind::map);
  for (const auto& [name, value] : pairs) {
    document_.add(Kind::text, name);
    document_.add(Kind::plain, value);
  }
  document_.close();
}

std::optional<Field> Arguments::field(const Option& option) const {
  return has(option) ? std::optional(settings.at(&option).field()) : std::nullopt;
}

std::string Arguments::text(const Option& option) const { return has(option) ? values(option).back() : ""; }

std::vector<std::string> Arguments::values(const Option& option) const {
  return has(option) ? settings.at(&option).values() : std::vector<std::string>();
}

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

void add_ambient_settings(const Command& command, Arguments& arguments) {
  Options settings = command.options;
  std::erase_if(settings, [](const Option* option) { return !option->setting; });
  for (const Option* option : settings) add_variable(*option, arguments);
  std::erase(settings, &config_option);
  if (arguments.has(config_option)) add_config_file(arguments.text(config_option), settings, arguments);
}

}  // namespace dorami::cli
