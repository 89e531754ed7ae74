#include "client/csv_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <locale>
#include <set>
#include <tuple>
#include <unordered_map>

#include "serialization/field.hpp"

namespace dorami::client {
namespace {

constexpr std::string_view how_to_name = "Name a column with --column, or with `columns` in a job file";

/// What is left of a column's name without the differences that people don't count.
std::wstring folded(const std::string& name) {
  static const std::locale unicode("C.UTF-8");
  std::wstring letters = boost::locale::conv::utf_to_utf<wchar_t>(name);
  std::erase_if(letters, [](wchar_t c) { return c <= L' ' || c == L'_' || c == L'-' || c == L'\u00A0'; });
  for (wchar_t& letter : letters) letter = std::tolower(letter, unicode);
  return letters;
}

/// A row, taken as a header.
class ColumnNames {
 public:
  explicit ColumnNames(const CsvRow& row) : row_(row) {
    for (std::size_t at = 0; at < row.cells.size(); ++at) columns_[folded(row.cells[at])].push_back(at);
  }

  /// The columns that are spelt so, or else those that nearly are.
  [[nodiscard]] std::vector<std::size_t> find(const std::string& name) const {
    const auto found = columns_.find(folded(name));
    if (name.empty() || found == columns_.end()) return {};
    std::vector<std::size_t> exact = found->second;
    std::erase_if(exact, [&](std::size_t at) { return row_.cells[at] != name; });
    // A name such as "_" folds to nothing, and is not nearly that of a column that has none.
    return exact.empty() && !found->first.empty() ? found->second : exact;
  }
  [[nodiscard]] bool lacks(const WantedColumn& column) const {
    return column.required && find(column.name).empty() && find(column.substitute).empty();
  }

 private:
  const CsvRow& row_;
  std::unordered_map<std::wstring, std::vector<std::size_t>> columns_;
};

/// The start of the file as one separator reads it, without its empty rows.
struct Reading {
  Reading(char mark, std::span<const std::string> lines) : separator(mark) {
    CsvRows parser(separator, [&](const CsvRow& row) {
      if (row.filled() > 0) rows.push_back(row);
    });
    for (const std::string& line : lines) {
      mistake = parser.add(line);
      if (mistake) return;
    }
    mistake = parser.finish();
  }

  char separator;
  std::vector<CsvRow> rows;
  std::optional<CsvRows::Mistake> mistake;
};

struct Candidate {
  const Reading* reading;
  std::size_t index;
  std::size_t missing = 0;

  [[nodiscard]] const CsvRow& row() const { return reading->rows[index]; }
  /// How many rows from here on have its width.
  [[nodiscard]] std::size_t agreement() const {
    return static_cast<std::size_t>(std::ranges::count_if(std::span(reading->rows).subspan(index), [&](auto& other) {
      return other.cells.size() >= row().reach() && other.reach() <= row().reach();
    }));
  }
};

class HeaderSearch {
 public:
  HeaderSearch(const TextLines& file, std::span<const std::string> start, std::span<const WantedColumn> wanted)
      : file_(file), wanted_(wanted) {
    for (const char separator : {',', ';', '\t', '|'}) readings_.emplace_back(separator, start);
  }

  [[nodiscard]] std::optional<CsvHeader> run() const {
    const Reading& commas = readings_.front();
    if (commas.rows.empty() && !commas.mistake) return std::nullopt;
    if (std::ranges::all_of(readings_, [](const Reading& reading) { return reading.rows.empty(); })) {
      file_.refuse(commas.mistake->line, commas.mistake->why);
    }
    const bool has_names = std::ranges::any_of(wanted_, &WantedColumn::required);
    const Candidate found = has_names ? by_names() : by_shape();
    if (!has_names) refuse_gaps(found.row());
    return CsvHeader{found.reading->separator, found.row(), fields_of(found.row())};
  }

 private:
  [[nodiscard]] Candidate by_names() const {
    std::vector<Candidate> candidates;
    for (const Reading& reading : readings_) {
      for (std::size_t index = 0; index < reading.rows.size(); ++index) {
        const ColumnNames names(reading.rows[index]);
        const auto missing = std::ranges::count_if(wanted_, [&](const auto& column) { return names.lacks(column); });
        candidates.push_back({&reading, index, static_cast<std::size_t>(missing)});
        // A row of one cell may be a title that reads like the only wanted column.
        if (missing == 0 && reading.rows[index].filled() > 1) break;
      }
    }
    const Candidate best = std::ranges::min(candidates, {}, [](const Candidate& one) {
      return std::tuple(one.missing, one.row().filled() == 1, one.row().line, SIZE_MAX - one.row().cells.size());
    });
    if (best.missing > 0) refuse_missing(best.row());
    return best;
  }

  [[noreturn]] void refuse_missing(const CsvRow& row) const {
    constexpr std::size_t most_shown = 1000;
    const ColumnNames names(row);
    const std::string& name = std::ranges::find_if(wanted_, [&](auto& column) { return names.lacks(column); })->name;
    const std::vector<std::string_view> cells(row.cells.begin(), row.cells.end());
    const std::string hint = nearest_or_all(name, cells, "columns");
    file_.refuse(row.line, fmt::format("the header has no column '{}'{}", name, hint.substr(0, most_shown)));
  }

  /// A title is a row of one cell. Where most rows below it have several, the first of those is the header.
  [[nodiscard]] Candidate by_shape() const {
    std::vector<Candidate> tables;
    for (const Reading& reading : readings_) {
      const auto wide = std::ranges::find_if(reading.rows, [](const CsvRow& row) { return row.filled() > 1; });
      if (wide == reading.rows.end()) continue;
      const Candidate table{&reading, static_cast<std::size_t>(wide - reading.rows.begin())};
      if (table.index == 0 || 2 * table.agreement() > reading.rows.size() - table.index) tables.push_back(table);
    }
    if (tables.empty()) return one_column();
    const Candidate best = std::ranges::max(
        tables, {}, [](const Candidate& one) { return std::pair(one.agreement(), one.row().cells.size()); });
    if (best.index == 0) return best;
    // A spreadsheet pads a title with empty cells, and people leave a line below it.
    const CsvRow& above = best.reading->rows[best.index - 1];
    if (above.cells.size() > 1 || above.line + 1 < best.row().line) return best;
    if (2 * best.agreement() < best.reading->rows.size()) return one_column();
    file_.refuse(best.row().line, fmt::format("has {} cells and line {} has one, so either may be the header. {}",
                                              best.row().cells.size(), above.line, how_to_name));
  }

  /// Only the first column goes without a name in an ordinary header, as a data frame's index does.
  void refuse_gaps(const CsvRow& row) const {
    if (row.filled() + (row.cells.front().empty() ? 1 : 0) == row.reach()) return;
    file_.refuse(row.line, fmt::format("has empty cells, so it may be a title and not the header. {}", how_to_name));
  }

  [[nodiscard]] Candidate one_column() const {
    return {&*std::ranges::find_if(readings_, [](const Reading& reading) { return !reading.rows.empty(); }), 0};
  }

  [[nodiscard]] std::vector<CsvHeader::Field> fields_of(const CsvRow& row) const {
    const ColumnNames names(row);
    std::vector<CsvHeader::Field> fields;
    std::set<std::string> taken;
    std::vector<bool> is_wanted(row.reach());
    for (const WantedColumn& column : wanted_) {
      const std::string& name = names.find(column.name).empty() ? column.substitute : column.name;
      const std::vector<std::size_t> found = names.find(name);
      if (found.size() > 1) {
        file_.refuse(row.line, fmt::format("columns {} and {} are both called '{}'; rename one", found[0] + 1,
                                           found[1] + 1, name));
      }
      if (found.empty() || found[0] >= is_wanted.size() || !taken.insert(name).second) continue;
      fields.push_back({name, found[0]});
      is_wanted[found[0]] = true;
    }
    for (std::size_t at = 0; at < is_wanted.size(); ++at) {
      if (is_wanted[at]) continue;
      const std::string& own = row.cells[at];
      fields.push_back({!own.empty() && taken.insert(own).second ? own : fmt::format("column {}", at + 1), at});
    }
    std::ranges::stable_sort(fields, {}, &CsvHeader::Field::column);
    return fields;
  }

  const TextLines& file_;
  std::span<const WantedColumn> wanted_;
  std::vector<Reading> readings_;
};

}  // namespace

std::optional<CsvHeader> find_header(const TextLines& file, std::span<const std::string> start,
                                     std::span<const WantedColumn> wanted) {
  return HeaderSearch(file, start, wanted).run();
}

}  // namespace dorami::client
