#include "client/input_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "client/csv_header.hpp"
#include "common/command_line.hpp"
#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/task_values.hpp"
#include "common/text.hpp"
#include "serialization/field.hpp"

namespace dorami::client {
namespace {

/// Where a CSV file's header is looked for.
constexpr std::size_t header_lines = 200;

/// As a spreadsheet puts below a table: a word such as "Total", and then nothing but numbers.
bool looks_like_totals(const CsvRow& row) {
  constexpr auto words = std::to_array<std::string_view>({"total", "totals", "grand total", "sum", "summe", "gesamt"});
  const auto label = std::ranges::find_if_not(row.cells, &std::string::empty);
  const auto is_figure = [](const std::string& cell) { return cell.empty() || cell.find_first_of("0123456789") <= 3; };
  return row.filled() > 1 && label->size() <= words[2].size() + 1 &&
         std::ranges::count(words, lower_case(label->substr(0, label->find(':')))) > 0 &&
         std::all_of(label + 1, row.cells.end(), is_figure);
}

class InputFileReader {
 public:
  InputFileReader(const InputFile& file, const StepSpec& step, const std::function<void(std::string_view)>& take)
      : file_(file),
        step_(step),
        take_(take),
        lines_(file.path, file.encoding.empty() && has_tagged_inputs(step) ? "UTF-8" : file.encoding,
               file.format == InputFormat::nul ? Separator::nul : Separator::line),
        names_(step.records ? named_fields(step) : std::vector<std::string>()) {}

  void read_list() {
    while (const auto item = file_.format == InputFormat::nul ? lines_.next() : lines_.next_filled()) {
      if (has_tagged_inputs(step_) && item->starts_with(json_tag)) {
        give(tag_text(*item), lines_.number());
      } else {
        give(*item, lines_.number());
      }
    }
  }

  void read_json_lines() {
    while (const auto line = lines_.next_filled()) {
      if (!json::is_json_line(*line)) {
        lines_.refuse(
            fmt::format("is not one JSON value, nested at most {} deep. Each record takes one line, as from "
                        "`jq -c .`, or `jq -c '.[]'` for a list",
                        limits::value_depth));
      }
      const std::string record = tag_json(*line);
      if (!step_.handler && untag(record).find('\0') != std::string::npos) {
        lines_.refuse("holds a NUL, which no argument can");
      }
      const TaskValues values(step_, 0, record);
      for (const std::string& name : names_) {
        const auto value = values.get(name);
        if (!value) refuse_missing(*line, name);
        if (!step_.handler && value->find('\0') != std::string::npos) {
          lines_.refuse(fmt::format("'{}' holds a NUL, which no argument can", name));
        }
      }
      give(record, lines_.number());
    }
  }

  void read_csv() {
    std::vector<std::string> start;
    for (std::uint64_t size = 0; start.size() < header_lines && size < limits::input; size += start.back().size()) {
      const auto line = lines_.next();
      if (!line) break;
      start.emplace_back(*line) += lines_.end_mark();
    }
    const std::optional<CsvHeader> header = find_header(lines_, start, wanted_columns());
    CsvRows rows(header ? header->separator : ',', [&](const CsvRow& row) {
      if (row.reach() == 0) return;
      if (!header) lines_.refuse(row.line, fmt::format("the header must be in the first {} lines", header_lines));
      if (row.line > header->row.line || (row.line == header->row.line && std::exchange(past_header_, true))) {
        give_row(*header, row);
      }
    });
    const auto check = [&](const std::optional<CsvRows::Mistake>& mistake) {
      if (mistake) lines_.refuse(mistake->line, mistake->why);
    };
    for (const std::string& line : start) check(rows.add(line));
    for (std::string ended; const auto line = lines_.next();) check(rows.add(ended.assign(*line) += lines_.end_mark()));
    check(rows.finish());
    if (totals_line_) {
      lines_.refuse(*totals_line_, "looks like a row of totals, which would run as a task. Remove it, or move it up");
    }
  }

 private:
  void give(std::string_view input, std::uint64_t line) const {
    if (input.size() > limits::input) lines_.refuse(line, "an input may take at most " + format_size(limits::input));
    take_(input);
  }

  [[noreturn]] void refuse_missing(std::string_view record, const std::string& name) const {
    std::vector<std::string> keys;
    json::for_each_member(record, [&](std::string_view key, std::string_view) { keys.push_back(json::text_of(key)); });
    if (json::Cursor(record).peek() != '{') {
      lines_.refuse(fmt::format("is not an object, so it has no field '{}'; `jq -c '.[]'` splits a list", name));
    }
    lines_.refuse(fmt::format("has no field '{}'{}", name,
                              suggestion(name, std::vector<std::string_view>(keys.begin(), keys.end()))));
  }

  [[nodiscard]] std::vector<WantedColumn> wanted_columns() const {
    std::vector<WantedColumn> wanted;
    wanted.reserve(file_.columns.size() + names_.size());
    for (const std::string& name : file_.columns) wanted.push_back({name});
    for (const std::string& name : names_) {
      wanted.push_back({name, name == "host" ? "url" : "", name != "date" || !step_.date});
    }
    return wanted;
  }

  void give_row(const CsvHeader& header, const CsvRow& row) {
    const std::size_t width = header.row.reach();
    if (row.cells.size() < width || row.reach() > width) {
      const std::size_t cells = row.cells.size() < width ? row.cells.size() : row.reach();
      lines_.refuse(
          row.line,
          fmt::format("has {} cell{}, and the header on line {} has {}{}", cells, cells == 1 ? "" : "s",
                      header.row.line, width,
                      cells < width ? "" : fmt::format(". Put a cell that holds '{}' in quotes", header.separator)));
    }
    totals_line_ = !record_.empty() && looks_like_totals(row) ? std::optional(row.line) : std::nullopt;
    record_.assign({json_tag, '{'});
    for (const CsvHeader::Field& field : header.fields) {
      json::append_quoted(record_, field.name);
      record_ += ':';
      json::append_quoted(record_, row.cells[field.column]);
      record_ += ',';
    }
    record_.back() = '}';
    give(record_, row.line);
  }

  const InputFile& file_;
  const StepSpec& step_;
  const std::function<void(std::string_view)>& take_;
  TextLines lines_;
  std::vector<std::string> names_;
  std::string record_;
  /// Of the last row so far, if that is one.
  std::optional<std::uint64_t> totals_line_;
  /// A line holds several rows where a lone CR ends them.
  bool past_header_ = false;
};

}  // namespace

void read_input_file(const InputFile& file, const StepSpec& step, const std::function<void(std::string_view)>& take) {
  InputFileReader reader(file, step, take);
  if (file.format == InputFormat::csv) return reader.read_csv();
  if (file.format == InputFormat::jsonl) return reader.read_json_lines();
  reader.read_list();
}

}  // namespace dorami::client
