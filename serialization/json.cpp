#include "serialization/json.hpp"

#include <fmt/core.h>

#include <ctime>

#include "common/text.hpp"
#include "serialization/document.hpp"
#include "serialization/json_writer.hpp"

namespace dorami {
namespace {

void expect(bool holds, Node node) {
  if (holds) return;
  throw Error(Fault::bad_input, fmt::format("the JSON holds a value of the wrong type or form: '{}'",
                                            printable(node.text().substr(0, limits::name))));
}

void read(Node node, std::string& text) {
  expect(node.kind() == Kind::text, node);
  text = node.text();
}

void read(Node node, Bytes& bytes) { read(node, bytes.value); }

template <class T>
  requires std::is_arithmetic_v<T>
void read(Node node, T& value) {
  const std::string_view text = node.text();
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  expect(node.kind() == Kind::number && error == std::errc{} && end == text.end(), node);
}

void read(Node node, bool& value) {
  value = node.text() == "true";
  expect(value || node.text() == "false", node);
}

void read(Node node, JobId& job) {
  const auto id = parse_job_id(node.text());
  expect(id.has_value(), node);
  job = *id;
}

void read(Node node, WallTime& time) {
  const std::string text(node.text());
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  expect(rest != nullptr && text.ends_with('Z'), node);
  time = WallTime(std::chrono::seconds(timegm(&parts))) + parse_duration("0" + std::string(rest, &text.back()));
}

template <DescribedEnum E>
void read(Node node, E& value) {
  bool known = false;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<E>>([&](auto choice) {
    if (node.text() != choice.name) return;
    value = choice.value;
    known = true;
  });
  expect(known, node);
}

template <Described T>
void read(Node node, T& object);

template <class T>
void read(Node node, std::optional<T>& value) {
  if (node.kind() != Kind::null) read(node, value.emplace());
}

template <class T>
void read(Node node, std::vector<T>& items) {
  expect(node.kind() == Kind::list, node);
  std::size_t count = 0;
  for (Node item = node.begin(); item != node.end(); ++item) ++count;
  items.reserve(count);
  for (const Node item : node) read(item, items.emplace_back());
}

template <class T>
void read(Node node, std::map<std::string, T>& entries) {
  expect(node.kind() == Kind::map, node);
  node.for_each_entry([&](Node key, Node value) { read(value, entries[std::string(key.text())]); });
}

template <Described T>
void read(Node node, T& object) {
  expect(node.kind() == Kind::map, node);
  node.for_each_entry([&](Node key_node, Node value) {
    const std::string_view key = key_node.text();
    boost::mp11::mp_for_each<FieldsOf<T>>([&](auto field) {
      // A constant length lets most comparisons end before they start.
      constexpr std::string_view name = decltype(field)::name;
      auto& member = object.*field.pointer;
      if (key == name) read(value, member);
      if constexpr (std::is_assignable_v<decltype(member), Bytes>) {
        if (key.starts_with(name) && key.substr(name.size()) == "_base64") member = Bytes{from_base64(value.text())};
      }
    });
  });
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
  const Document document = parse_json(text);
  View view;
  read(document.root(), view);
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
DORAMI_JSON(Created)
DORAMI_JSON(JobChange)
DORAMI_JSON(ScheduleStatus)
DORAMI_JSON(ScheduleList)
DORAMI_JSON(RotatedToken)
DORAMI_JSON(Problem)

}  // namespace dorami
