#include "common/task_values.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/inputs.hpp"
#include "common/placeholders.hpp"
#include "common/text.hpp"

namespace dorami {
namespace {

std::string_view without_extension(std::string_view path) {
  const std::size_t last = path.find_last_of("/.");
  return last != std::string_view::npos && path[last] == '.' ? path.substr(0, last) : path;
}

/// As dirname(1).
std::string_view folder_of(std::string_view path) {
  const std::size_t name_end = path.find_last_not_of('/');
  if (name_end == std::string_view::npos) return path.empty() ? "." : "/";
  const std::size_t slash = path.rfind('/', name_end);
  if (slash == std::string_view::npos) return ".";
  const std::size_t end = path.find_last_not_of('/', slash);
  return end == std::string_view::npos ? "/" : path.substr(0, end + 1);
}

std::string_view own_port(std::string_view scheme) {
  if (scheme == "http:" || scheme == "ws:") return ":80";
  if (scheme == "https:" || scheme == "wss:") return ":443";
  return scheme == "ftp:" ? ":21" : ":";
}

/// With no scheme, as in "example.com/a", the host comes first.
std::string host_of(std::string_view url) {
  const auto end_of_part = [&] {
    const auto ends = [](char c) { return c == '/' || c == '?' || c == '#' || c == '\\' || c == ' '; };
    return static_cast<std::size_t>(std::ranges::find_if(url, ends) - url.begin());
  };
  url.remove_prefix(std::min(url.find_first_not_of(" \t"), url.size()));
  std::string scheme;
  if (const std::size_t slashes = end_of_part(); url.substr(slashes).starts_with("//")) {
    if (slashes == 0 || url[slashes - 1] == ':') {
      scheme = lower_case(url.substr(0, slashes));
      url.remove_prefix(slashes + 2);
    }
  }
  url = url.substr(0, end_of_part());
  url.remove_prefix(url.rfind('@') + 1);
  if (const std::string_view port = own_port(scheme); url.ends_with(port)) url.remove_suffix(port.size());
  return lower_case(url);
}

/// One end of "1..100", or of "7".
std::optional<std::string> end_of(std::string_view numbers, std::string_view which) {
  const std::size_t dots = numbers.find("..");
  if (dots != std::string_view::npos) numbers = which == "lo" ? numbers.substr(0, dots) : numbers.substr(dots + 2);
  if (!parse_integer<std::int64_t>(numbers)) return std::nullopt;
  return std::string(numbers);
}

}  // namespace

TaskValues::TaskValues(const StepSpec& step, TaskIndex index, std::string_view input)
    : step_(step), index_(index), spawned_(index >= step.task_count()), input_(step.inputs || spawned_ ? input : "") {
  if (step.range && !spawned_) made_text_ = input_of(*step.range, index);
  if (has_tagged_inputs(step) && input_.starts_with(json_tag)) made_text_ = untag(input_);
}

std::optional<std::string> TaskValues::get(std::string_view placeholder) const {
  if (placeholder.empty()) return std::string(text());
  if (is_name(placeholder)) return named(placeholder);
  if (placeholder == "#") return std::to_string(index_ + 1);
  if (placeholder == "//") return std::string(folder_of(text()));
  const std::string_view path = placeholder.starts_with('/') ? base_name(text()) : text();
  return std::string(placeholder.ends_with('.') ? without_extension(path) : path);
}

std::optional<std::string> TaskValues::named(std::string_view name) const {
  const bool is_json = has_tagged_inputs(step_) && input_.starts_with(json_tag);
  if (auto field = is_json ? field_of(input_, name) : std::nullopt) return field;
  if (name == "date") return step_.date;
  if ((name == "lo" || name == "hi") && step_.range) return end_of(text(), name);
  if (name != "host") return std::nullopt;
  if (!is_json) return host_of(text());
  const auto url = field_of(input_, "url");
  return url ? std::optional(host_of(*url)) : std::nullopt;
}

std::string TaskValues::why_missing(std::string_view placeholder) const {
  if (step_.records) return fmt::format("the input has no field '{}'", placeholder);
  return fmt::format("{{{}}} needs {}", placeholder, step_.range ? "an input such as 1..100" : "a range");
}

}  // namespace dorami
