#include "tests/sim/harness/show.hpp"

#include <boost/core/demangle.hpp>
#include <typeinfo>

namespace dorami::sim {
namespace {

template <class T>
std::string text_of(const T& value) {
  if constexpr (std::is_same_v<T, Fence> || std::is_same_v<T, TaskId>) {
    return show(value);
  } else if constexpr (std::is_same_v<T, JobId>) {
    return to_string(value);
  } else if constexpr (std::is_same_v<T, Duration>) {
    return format_duration(value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    const bool plain = value.size() <= 48 && value.find('\n') == std::string::npos;
    return plain ? '"' + value + '"' : std::to_string(value.size()) + " bytes";
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (DescribedEnum<T>) {
    return std::string(name_of(value));
  } else if constexpr (Described<T>) {
    std::string text;
    for_each_field(value, [&](const char* name, const auto& field) {
      const std::string shown = text_of(field);
      if (shown.empty() || shown == "0" || shown == "\"\"" || shown == "[]" || shown == "{}") return;
      text.append(text.empty() ? "" : " ").append(name).append("=").append(shown);
    });
    return '{' + text + '}';
  } else if constexpr (requires { value.has_value(); }) {
    return value ? text_of(*value) : "";
  } else if constexpr (requires { value.second; }) {
    return value.first + ':' + text_of(value.second);
  } else {
    std::string text;
    for (const auto& item : value) text.append(text.empty() ? "" : " ").append(text_of(item));
    return '[' + text + ']';
  }
}

constexpr auto named = [](const auto& message) {
  const std::string type = boost::core::demangle(typeid(message).name());
  return type.substr(type.rfind(':') + 1) + text_of(message);
};

}  // namespace

std::string show(const wire::ToWorker& message) { return std::visit(named, message); }

std::string show(const wire::FromWorker& message) { return std::visit(named, message); }

std::string show(const JobSpec& spec) { return text_of(spec); }

std::string show(TaskId task) {
  return to_string(task.job) + '/' + std::to_string(task.step) + '/' + std::to_string(task.index);
}

std::string show(Fence fence) {
  return std::to_string(number(fence) >> 32) + '.' + std::to_string(number(fence) & 0xffffffff);
}

}  // namespace dorami::sim
