#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "common/spec.hpp"

namespace dorami {

inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// What placeholders stand for in one task. It refers to its arguments.
class TaskValues {
 public:
  /// `input` is as stored.
  TaskValues(const StepSpec& step, TaskIndex index, std::string_view input);

  [[nodiscard]] bool has_input() const { return step_.inputs || step_.range || spawned_; }
  /// `placeholder` has no braces. A record's own field comes before {date}, {host}, {lo} and {hi}.
  [[nodiscard]] std::optional<std::string> get(std::string_view placeholder) const;
  [[nodiscard]] std::string why_missing(std::string_view placeholder) const;

 private:
  [[nodiscard]] std::string_view text() const { return made_text_ ? *made_text_ : input_; }
  [[nodiscard]] std::optional<std::string> named(std::string_view name) const;

  const StepSpec& step_;
  TaskIndex index_;
  bool spawned_;
  std::string_view input_;
  /// What {} stands for, where that is not the stored input.
  std::optional<std::string> made_text_;
};

}  // namespace dorami
