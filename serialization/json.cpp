#include "serialization/json.hpp"

#include <fmt/core.h>

#include <ctime>

#include "common/error.hpp"
#include "common/insights.hpp"
#include "common/json_text.hpp"
#include "common/text.hpp"
#include "serialization/json_writer.hpp"
#include "serialization/packed.hpp"

namespace dorami {
namespace {

using json::Cursor;

void expect(bool holds, std::string_view found) {
  if (holds) return;
  throw Error(Fault::bad_input, fmt::format("the JSON holds a value of the wrong type or form: '{}'",
                                            printable(found.substr(0, limits::name))));
}

void expect_mark(Cursor& in, char mark) {
  if (!in.take(mark)) expect(false, in.rest());
}

/// With its quotes.
std::string_view next_string(Cursor& in) {
  const std::string_view value = in.value();
  expect(value.starts_with('"'), value);
  return value;
}

/// For a text that never needs escapes.
std::string_view next_word(Cursor& in) {
  const std::string_view value = next_string(in);
  return value.substr(1, value.size() - 2);
}

/// Calls `read_one` for each item or entry between the two marks.
template <class ReadOne>
void read_each(Cursor& in, char opening, char closing, ReadOne read_one) {
  expect_mark(in, opening);
  if (in.take(closing)) return;
  do {
    read_one();
  } while (in.take(','));
  expect_mark(in, closing);
}

void read(Cursor& in, std::string& text) { text = json::text_of(next_string(in)); }

void read(Cursor& in, Bytes& bytes) {
  const std::string_view value = in.value();
  expect(!value.empty(), in.rest());
  bytes = {json::text_of(value), !value.starts_with('"')};
}

void read(Cursor& in, bool& value) {
  value = in.take("true");
  if (!value) expect(in.take("false"), in.rest());
}

template <class T>
  requires std::is_arithmetic_v<T>
void read(Cursor& in, T& value) {
  const std::string_view text = in.value();
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  expect(error == std::errc{} && end == text.end(), text);
}

void read(Cursor& in, JobId& job) {
  const std::string_view text = next_word(in);
  const auto id = parse_job_id(text);
  expect(id.has_value(), text);
  job = id.value_or(JobId{});
}

void read(Cursor& in, WallTime& time) {
  const std::string text(next_word(in));
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  expect(rest != nullptr && text.ends_with('Z'), text);
  time = WallTime(std::chrono::seconds(timegm(&parts))) + parse_duration("0" + std::string(rest, &text.back()));
}

template <DescribedEnum E>
void read(Cursor& in, E& value) {
  const std::string_view text = next_word(in);
  bool known = false;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<E>>([&](auto choice) {
    constexpr std::string_view name = decltype(choice)::name;
    if (text != name) return;
    value = choice.value;
    known = true;
  });
  expect(known, text);
}

template <Described T>
void read(Cursor& in, T& object);
void read(Cursor& in, TaskResult& result);

template <class T>
void read(Cursor& in, std::optional<T>& value) {
  if (!in.take("null")) read(in, value.emplace());
}

template <class T>
void read(Cursor& in, std::vector<T>& items) {
  read_each(in, '[', ']', [&] { read(in, items.emplace_back()); });
}

template <class T>
void read(Cursor& in, std::map<std::string, T>& entries) {
  read_each(in, '{', '}', [&] {
    T& entry = entries[json::text_of(next_string(in))];
    expect_mark(in, ':');
    read(in, entry);
  });
}

/// Passes over the value of a key that `object` does not have.
template <Described T>
void read_member(Cursor& in, std::string_view key, T& object) {
  bool known = false;
  boost::mp11::mp_for_each<FieldsOf<T>>([&](auto field) {
    // A constant length lets most comparisons end before they start.
    constexpr std::string_view name = decltype(field)::name;
    auto& member = object.*field.pointer;
    if (key == name) {
      known = true;
      read(in, member);
    }
    if constexpr (std::is_assignable_v<decltype(member), Bytes>) {
      if (key.starts_with(name) && key.substr(name.size()) == "_base64") {
        known = true;
        member = Bytes{from_base64(next_word(in))};
      }
    }
  });
  if (!known) in.value();
}

template <class ReadValue>
void read_entries(Cursor& in, ReadValue read_value) {
  read_each(in, '{', '}', [&] {
    const std::string_view key = next_word(in);
    expect_mark(in, ':');
    read_value(key);
  });
}

template <Described T>
void read(Cursor& in, T& object) {
  read_entries(in, [&](std::string_view key) { read_member(in, key, object); });
}

void read(Cursor& in, TaskResult& result) {
  std::string_view output;
  read_entries(in, [&](std::string_view key) {
    if (key != "output") return read_member(in, key, result);
    output = in.value();
  });
  if (output.empty()) return;
  // The size tells a handler's own null from an output that was left out, and its "" from no output at all.
  if (result.handler && result.output_size > 0 && (output != "null" || result.output_size <= limits::piece)) {
    result.output = Bytes{std::string(output), true};
  } else {
    Cursor value(output);
    read(value, result.output);
  }
}

}  // namespace

template <class View>
std::string to_json(const View& view) {
  std::string out;
  json::write(out, view);
  return out;
}

template <class View>
View from_json(std::string_view text) {
  Cursor in(text);
  View view;
  read(in, view);
  expect(in.peek() == '\0', in.rest());
  return view;
}

#define DORAMI_JSON(View)                    \
  template std::string to_json(const View&); \
  template auto from_json<View>(std::string_view)->std::type_identity_t<View>;

DORAMI_JSON(TaskCounts)
DORAMI_JSON(TaskProgress)
DORAMI_JSON(RunningTask)
DORAMI_JSON(JobStatus)
DORAMI_JSON(TaskResult)
DORAMI_JSON(StreamPiece)
DORAMI_JSON(Setback)
DORAMI_JSON(FeedItem)
DORAMI_JSON(WorkerStatus)
DORAMI_JSON(JobList)
DORAMI_JSON(WorkerList)
DORAMI_JSON(ResultPage)
DORAMI_JSON(FirstResults)
DORAMI_JSON(FeedPage)
DORAMI_JSON(PackedHead)
DORAMI_JSON(Created)
DORAMI_JSON(ScheduleStatus)
DORAMI_JSON(ScheduleList)
DORAMI_JSON(RotatedToken)
DORAMI_JSON(Problem)
DORAMI_JSON(Event)
DORAMI_JSON(Explanation)
DORAMI_JSON(StepList)
DORAMI_JSON(AttemptPage)
DORAMI_JSON(Activity)
DORAMI_JSON(Ticket)
template std::string to_json(const JobChange&);

}  // namespace dorami
