#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "serialization/field.hpp"

/// The tables that parsing, variables, --config, --help and completion all follow.
namespace dorami::cli {

namespace exit_code {
inline constexpr int failed = 1;
inline constexpr int bad_input = 2;
inline constexpr int unreachable = 3;
inline constexpr int timed_out = 124;
/// `run` passes the low codes on from its task.
inline constexpr int run_error = 125;
inline constexpr int interrupted = 130;
/// As after SIGPIPE.
inline constexpr int closed_pipe = 141;
}  // namespace exit_code

int exit_code_of(Fault fault);

enum class Repeat : std::uint8_t { last_wins, list, pairs };

struct Option {
  /// "worker-timeout" gives --worker-timeout and, for a setting, DORAMI_WORKER_TIMEOUT and the key worker_timeout.
  std::string_view name;
  /// What --help calls its value; empty for a switch. FILE, DIR and PATH are paths, and "a|b" lists choices.
  std::string_view value;
  std::string_view help;
  /// Whether a variable or the --config file may give it too.
  bool setting = false;
  char letter = 0;
  Repeat repeat = Repeat::last_wins;
  /// The key of the job file that it sets, such as "retries" or "schedule.tz".
  std::string_view job_key;

  [[nodiscard]] std::string flag() const { return "--" + std::string(name); }
  [[nodiscard]] std::string variable() const;
  [[nodiscard]] bool takes_path() const { return value == "FILE" || value == "DIR" || value == "PATH"; }
};
using Options = std::vector<const Option*>;

Options operator+(Options first, const Options& second);
Options all_of(std::span<const Option> table);

inline constexpr Option config_option{"config", "FILE", "YAML file of these settings, with keys such as log_level",
                                      true};

/// What one option was set to, and by what.
class Setting {
 public:
  enum class Origin : std::uint8_t { flag, variable, file };
  Setting(const Option& option, Origin origin, std::string source, std::vector<std::string> values);

  [[nodiscard]] Origin origin() const { return origin_; }
  [[nodiscard]] const std::vector<std::string>& values() const { return values_; }
  /// Reads the last value, or the list or map of all, by type. Its errors name the flag, variable or key.
  [[nodiscard]] Field field() const { return Field(document_.root(), source_); }

 private:
  Origin origin_;
  std::string source_;
  std::vector<std::string> values_;
  Document document_;
};

struct Arguments {
  std::map<const Option*, Setting> settings;
  std::vector<std::string> operands;
  /// What follows "--", for a command that runs one.
  std::vector<std::string> command;

  [[nodiscard]] bool has(const Option& option) const { return settings.contains(&option); }
  [[nodiscard]] std::optional<Field> field(const Option& option) const;
  /// Empty if it is not set.
  [[nodiscard]] std::string text(const Option& option) const;
  [[nodiscard]] std::vector<std::string> values(const Option& option) const;
};

class Console;

struct Command {
  /// One word, or two.
  std::string_view name;
  /// As --help shows them: "JOB [TASK]", "JOB...", "[FILE] -- COMMAND...". Their number is checked against this.
  std::string_view operands;
  std::string_view summary;
  /// Further lines of --help, with examples.
  std::string_view details;
  Options options;
  int (*run)(const Arguments& arguments, Console& console) = nullptr;
};

struct CommandGroup {
  std::string_view title;
  std::vector<Command> commands;
};

CommandGroup work_commands();
CommandGroup job_commands();
CommandGroup schedule_commands();
CommandGroup server_commands();
CommandGroup cluster_commands();
CommandGroup observe_commands();
CommandGroup task_commands();
std::vector<CommandGroup> all_commands();

/// Reads the words after the command's name. Empty if they ask for --help. Throws Error.
std::optional<Arguments> parse_flags(const Command& command, std::span<const std::string> words);
/// Adds the settings that no flag gave: from variables, and then from the --config file. Throws Error.
void add_ambient_settings(const Command& command, Arguments& arguments);
/// Empty if it is not set.
std::string environment_variable(const std::string& name);

std::string overview(const std::vector<CommandGroup>& groups);
std::string help(const Command& command);
/// Throws an Error unless `shell` is bash, zsh or fish.
std::string completion_script(std::string_view shell, const std::vector<CommandGroup>& groups);

}  // namespace dorami::cli
