#include <array>
#include <charconv>
#include <cmath>

#include "common/text.hpp"
#include "serialization/schema_key.hpp"

namespace dorami::schema {
namespace {

constexpr std::string_view a_text = R"("type":"string")";
constexpr std::string_view a_switch = R"("type":"boolean")";
constexpr std::string_view a_number = R"("type":"integer")";
constexpr std::string_view a_count = R"("type":"integer","minimum":1)";
constexpr std::string_view a_count_from_0 = R"("type":"integer","minimum":0)";
constexpr std::string_view an_amount = R"("type":["string","number"],"minimum":0)";
constexpr std::string_view words = R"("type":["array","string"],"items":{"type":["string","number","boolean"]})";
constexpr std::string_view word_map =
    R"("type":"object","additionalProperties":{"type":["string","number","boolean"]})";
constexpr std::uint64_t longest_template = 4 * KiB;

template <class Target, class Value>
Target owner_of(Value Target::*);

/// The reader of a key that sets one member to what `Read` makes of its value.
template <auto Member, auto Read>
void set(const Field& value, decltype(owner_of(Member))& target) {
  target.*Member = Read(value);
}

bool read_switch(const Field& value) { return value.boolean(); }
std::string_view read_name(const Field& value) { return value.text(limits::name); }
std::string_view read_template(const Field& value) { return value.text(longest_template); }
Duration read_duration(const Field& value) { return value.duration(); }
std::uint64_t read_size(const Field& value) { return value.size(); }
std::uint32_t read_retries(const Field& value) { return value.integer(0U, limits::retries); }

template <class Integer>
Integer read_integer(const Field& value) {
  return value.integer<Integer>();
}

template <DescribedEnum E>
E read_choice(const Field& value) {
  std::vector<std::string_view> names;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<E>>(
      [&](auto choice) { names.push_back(choice.name); });
  return static_cast<E>(value.choice(names));
}

std::int32_t read_priority(const Field& value) { return value.integer(-limits::priority, limits::priority); }
std::uint64_t read_count(const Field& value) { return value.integer<std::uint64_t>(1); }

Duration read_timeout(const Field& value) {
  const Duration span = value.duration();
  if (span == Duration{}) value.refuse("must be more than 0; leave it out for no limit");
  return span;
}

/// The key of a variable, a label or a resource.
std::string entry_name(std::string_view name, const Field& value) {
  if (name.empty() || name.size() > limits::name ||
      name.find_first_of(std::string_view("=\0", 2)) != std::string_view::npos) {
    value.refuse(fmt::format("a name takes 1 to {} bytes, with no '=' or NUL", limits::name));
  }
  return std::string(name);
}

void read_env(const Field& map, StepSpec& step) {
  map.for_each_entry([&](std::string_view name, const Field& value) {
    if (name.starts_with("DORAMI_")) value.refuse("names that start with DORAMI_ are Dorami's own");
    step.env[entry_name(name, value)] = value.word(limits::step_text);
  });
}

void read_labels(const Field& map, StepSpec& step) {
  map.for_each_entry([&](std::string_view name, const Field& value) {
    step.labels[entry_name(name, value)] = value.word(limits::name);
  });
}

void read_resources(const Field& map, StepSpec& step) {
  map.for_each_entry([&](std::string_view name, const Field& value) {
    step.resources[entry_name(name, value)] = value.integer<std::uint32_t>(1);
  });
}

void read_range(const Field& map, StepSpec& step) {
  const Range& range = step.range.emplace(read_map(map, range_keys()));
  if (range.to < range.from) map.refuse(fmt::format("runs backwards, from {} to {}", range.from, range.to));
  if (step.task_count() > limits::tasks_per_step) {
    map.refuse(fmt::format("makes more than {} tasks; give it a chunk", limits::tasks_per_step));
  }
}

std::optional<std::string> read_date(const Field& value) {
  const std::string_view text = value.word(limits::name);
  if (text == "false") return std::nullopt;
  if (text == "true" || text.empty()) return "";
  const auto part = [&](std::size_t at, std::size_t size) { return parse_integer<unsigned>(text.substr(at, size)); };
  const bool has_form = text.size() == 10 && text[4] == '-' && text[7] == '-' && part(0, 4);
  if (!has_form || !(std::chrono::year(static_cast<int>(part(0, 4).value_or(0))) /
                     std::chrono::month(part(5, 2).value_or(0)) / std::chrono::day(part(8, 2).value_or(0)))
                        .ok()) {
    value.refuse(fmt::format("must be a date such as 2026-01-31, or false, not '{}'", printable(text)));
  }
  return std::string(text);
}

/// The time between two starts, for "2/s", "30/m", "1/10s" or a bare number a second. It is 0 for a rate of 0.
Duration read_interval(const Field& value) {
  const std::string_view text = value.word(limits::name);
  const std::vector<std::string_view> parts = split(text, '/');
  double starts = -1;
  const bool is_number = std::from_chars(parts[0].begin(), parts[0].end(), starts).ptr == parts[0].end();
  std::string per(parts.size() == 2 ? parts[1] : "s");
  if (per == "sec" || per == "second" || per == "min" || per == "minute" || per == "hour" || per == "day") {
    per.resize(1);
  }
  Duration span{};
  try {
    span = parse_duration(per.find_first_of("0123456789") == 0 || per.empty() ? per : "1" + per);
  } catch (const Error&) {
    starts = -1;
  }
  if (!is_number || parts.size() > 2 || !std::isfinite(starts) || starts < 0 || span == Duration{}) {
    value.refuse(fmt::format("must be a rate such as 2/s, 30/m or 1/10s, not '{}'", printable(text)));
  }
  if (starts == 0) return {};
  const double micros = std::ceil(static_cast<double>(span.count()) / starts);
  if (micros > static_cast<double>(Duration(24h * 365).count())) value.refuse("is less than one a year");
  return Duration(static_cast<Duration::rep>(micros));
}

Duration read_rate(const Field& value) {
  const Duration interval = read_interval(value);
  if (interval == Duration{}) value.refuse("must be more than 0; leave it out for no limit");
  return interval;
}

std::string_view read_dedup(const Field& value) {
  const std::string_view pattern = read_template(value);
  if (!pattern.empty() && pattern.find('{') == std::string_view::npos) {
    value.refuse("has no placeholder, so all tasks but one would be dropped; write \"{}\" to run each input once");
  }
  return pattern;
}

std::string_view read_near(const Field& value) {
  const std::string_view text = value.text(300);
  const std::size_t colon = text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  const bool in_brackets = host.starts_with('[') && host.ends_with(']');
  if (colon == std::string_view::npos || host.empty() || printable(host) != host ||
      host.find_first_of(in_brackets ? "/@ " : "/@ :[]") != std::string_view::npos ||
      parse_integer<std::uint16_t>(text.substr(colon + 1)).value_or(0) == 0) {
    // The text is left out, since a database's URL may hold a password.
    value.refuse("must be HOST:PORT, such as db.internal:5432 or [::1]:5432");
  }
  return text;
}

std::vector<std::string> read_collect(const Field& list) {
  std::vector<std::string> globs;
  for_one_or_each(list, [&](const Field& value) {
    const std::string& glob = globs.emplace_back(read_template(value));
    const std::vector<std::string_view> parts = split(glob, '/');
    if (parts.front().empty() || std::ranges::find(parts, "..") != parts.end()) {
      value.refuse("must be relative to the task's folder, with no '..' in it");
    }
  });
  return globs;
}

constexpr auto range_table = std::to_array<Key<Range>>({
    {"from", a_number, "The first number.", set<&Range::from, read_integer<std::int64_t>>, true},
    {"to", a_number, "The last number.", set<&Range::to, read_integer<std::int64_t>>, true},
    {"chunk", a_count, "How many numbers each task takes, from {lo} to {hi}.", set<&Range::chunk, read_count>},
});

constexpr auto step_table = std::to_array<Key<StepSpec>>({
    {"run", words, "The command, as a list of arguments. With shell, it may be one line.", nullptr, true},
    {"shell", a_switch, "Runs the command with /bin/sh. Inputs stay data.", set<&StepSpec::shell, read_switch>},
    {"handler", a_switch, "The command is a warm process that serves many tasks.",
     set<&StepSpec::handler, read_switch>},
    {"inputs", R"("type":"array")", "One task for each."},
    {"range", R"("$ref":"#/definitions/range")", "One task for each number, or for each chunk of them.", read_range},
    {"csv", a_text, "A CSV file, with one task for each row. {name} is a column."},
    {"jsonl", a_text, "A JSON Lines file, with one task for each line. {name} is a field."},
    {"columns", words, "Columns that the csv file must have, besides those that placeholders name."},
    {"encoding", a_text, "That of the csv or jsonl file, if it is not UTF-8."},
    {"records", a_switch, "The inputs are maps, and {name} is a field.", set<&StepSpec::records, read_switch>},
    {"date", R"("type":["string","boolean"])", "What {date} stands for; false leaves it alone.",
     set<&StepSpec::date, read_date>},
    {"needs", words, "The steps that must end first."},
    {"when", R"("enum":["succeeded","failed","always"])",
     "Runs if all that it needs succeeded, if any failed, or always.", set<&StepSpec::when, read_choice<When>>},
    {"estimate", an_amount, "How long one task takes, until that has been learnt.",
     set<&StepSpec::estimate, read_duration>},
    {"delay", an_amount, "Starts no sooner than this after the job's submission.",
     set<&StepSpec::delay, read_duration>},
    {"env", word_map, "Variables for the tasks.", read_env},
    {"cwd", a_text, "Where tasks start on the worker.", set<&StepSpec::cwd, read_template>},
    {"priority", a_number, "Adds to the job's.", set<&StepSpec::priority, read_priority>},
    {"timeout", an_amount, "Stops an attempt this long after its start.", set<&StepSpec::timeout, read_timeout>},
    {"stall_timeout", an_amount, "Or this long after its last output, progress or checkpoint.",
     set<&StepSpec::stall_timeout, read_timeout>},
    {"retries", a_count_from_0, "Further tries after a failure.", set<&StepSpec::retries, read_retries>},
    {"backoff", an_amount, "The first wait before a retry; later ones grow.", set<&StepSpec::backoff, read_duration>},
    {"on_lost", R"("enum":["resume","fail"])", "What becomes of a lost worker's tasks.",
     set<&StepSpec::on_lost, read_choice<OnLost>>},
    {"limit", a_count, "The most tasks at once.", set<&StepSpec::limit, read_count>},
    {"max_fails", a_count, "Gives up once this many tasks have failed.", set<&StepSpec::max_fails, read_count>},
    {"region", a_text, "Only workers in this region.", set<&StepSpec::region, read_name>},
    {"labels", word_map, "Only workers with all of these labels.", read_labels},
    {"resources", R"("type":"object","additionalProperties":{"type":"integer","minimum":1})",
     "Amounts that each task holds.", read_resources},
    {"near", a_text, "Only the workers that are closest to this HOST:PORT.", set<&StepSpec::near, read_near>},
    {"key", a_text, "A template, such as {host}, that groups tasks for key_limit and key_rate.",
     set<&StepSpec::key, read_template>},
    {"key_limit", a_count, "The most tasks at once for each key, across the cluster.",
     set<&StepSpec::key_limit, read_count>},
    {"key_rate", an_amount, "The most starts for each key, such as 2/s or 30/m.",
     set<&StepSpec::key_interval, read_rate>},
    {"dedup", a_text, "A template. The step runs each of its values once.", set<&StepSpec::dedup, read_dedup>},
    {"max_depth", a_count_from_0, "Drops spawns that are deeper. The step's own tasks have depth 0.",
     set<&StepSpec::max_depth, read_integer<std::uint32_t>>},
    {"max_tasks", a_count, "Drops spawns once the step has this many tasks.", set<&StepSpec::max_tasks, read_count>},
    {"collect", words, "Globs of files that come back from each task.", set<&StepSpec::collect, read_collect>},
    {"max_output", an_amount, "A task that prints more fails.", set<&StepSpec::max_output, read_size>},
});

constexpr auto job_table = std::to_array<Key<JobSpec>>({
    {"name", a_text, "What listings call the job, and its schedule.", set<&JobSpec::name, read_name>},
    {"steps", R"("type":"object","minProperties":1,"additionalProperties":{"$ref":"#/definitions/step"})",
     "The steps by name.", nullptr, true},
    {"files", R"("type":"array","items":{"type":"string"})", "Files and folders to ship, relative to the job file."},
    {"schedule", R"("$ref":"#/definitions/schedule")", "Runs the job at these times, and not now."},
    {"priority", a_number, "Higher goes first.", set<&JobSpec::priority, read_priority>},
    {"limit", a_count, "The most tasks at once.", set<&JobSpec::limit, read_count>},
    {"max_fails", a_count, "Gives up once this many tasks have failed.", set<&JobSpec::max_fails, read_count>},
});

constexpr auto schedule_table = std::to_array<Key<ScheduleSpec>>({
    {"cron", a_text, "Minute, hour, day, month and weekday, such as 30 2 * * *.", set<&ScheduleSpec::cron, read_name>,
     true},
    {"tz", a_text, "A time zone, such as Europe/Berlin.", set<&ScheduleSpec::tz, read_name>},
    {"overlap", R"("enum":["skip","queue","allow","replace"])", "What to do when the last job has not ended.",
     set<&ScheduleSpec::overlap, read_choice<Overlap>>},
    {"catch_up", an_amount, "Makes up for runs that were missed by no more than this.",
     set<&ScheduleSpec::catch_up, read_duration>},
});

constexpr auto change_table = std::to_array<Key<JobChange>>({
    {.name = "priority", .type = a_number, .read = set<&JobChange::priority, read_priority>},
    {.name = "limit", .type = a_count_from_0, .read = set<&JobChange::limit, read_integer<std::uint64_t>>},
    {.name = "key_limit", .type = a_count_from_0, .read = set<&JobChange::key_limit, read_integer<std::uint64_t>>},
    {.name = "key_rate", .type = an_amount, .read = set<&JobChange::key_interval, read_interval>},
});

}  // namespace

Keys<JobSpec> job_keys() { return job_table; }
Keys<StepSpec> step_keys() { return step_table; }
Keys<Range> range_keys() { return range_table; }
Keys<ScheduleSpec> schedule_keys() { return schedule_table; }
Keys<JobChange> change_keys() { return change_table; }

}  // namespace dorami::schema
