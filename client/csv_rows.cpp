#include "client/csv_rows.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/limits.hpp"

namespace dorami::client {
namespace {

// When it is not strict, libcsv lets a stray quote swallow the rows that follow.
constexpr unsigned char strict = CSV_STRICT | CSV_STRICT_FINI;

}  // namespace

std::size_t CsvRow::filled() const { return cells.size() - static_cast<std::size_t>(std::ranges::count(cells, "")); }

std::size_t CsvRow::reach() const {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

CsvRows::CsvRows(char separator, Take take)
    : parser_(new csv_parser(),
              [](csv_parser* parser) {
                csv_free(parser);
                delete parser;
              }),
      take_(std::move(take)) {
  csv_init(parser_.get(), strict);
  csv_set_delim(parser_.get(), static_cast<unsigned char>(separator));
  csv_set_blk_size(parser_.get(), 64 * KiB);
}

void CsvRows::on_cell(void* bytes, std::size_t size, void* self) {
  static_cast<CsvRows*>(self)->open_.cells.emplace_back(static_cast<const char*>(bytes), size);
}

void CsvRows::on_row(int, void* self) {
  auto& rows = *static_cast<CsvRows*>(self);
  const std::size_t width = rows.open_.cells.size();
  rows.ended_.push_back(std::exchange(rows.open_, {.line = rows.lines_}));
  rows.open_.cells.reserve(width);
  rows.open_size_ = 0;
}

std::size_t CsvRows::parse(std::string_view text) {
  return csv_parse(parser_.get(), text.data(), text.size(), on_cell, on_row, this);
}

void CsvRows::deliver() {
  for (const CsvRow& row : ended_) take_(row);
  ended_.clear();
}

std::optional<CsvRows::Mistake> CsvRows::add(std::string_view line) {
  ++lines_;
  if (open_size_ == 0) open_.line = lines_;
  if (open_size_ > 0 || line.find_first_not_of(" \t\r\n") != std::string_view::npos) open_size_ += line.size();
  for (line.remove_prefix(parse(line)); !line.empty(); line.remove_prefix(parse(line))) {
    if (parser_->quoted != 0) {
      return Mistake{open_.line, fmt::format("a cell goes on after its closing quote{}. Close each quote, and write "
                                             "one inside a cell as \"\"",
                                             lines_ > open_.line ? fmt::format(" on line {}", lines_) : "")};
    }
    // In a cell that has no quotes around it, as in 5" disk, a quote can only mean itself.
    csv_set_opts(parser_.get(), 0);
    line.remove_prefix(parse(line.substr(0, 1)));
    csv_set_opts(parser_.get(), strict);
  }
  deliver();
  if (open_size_ <= limits::input) return std::nullopt;
  return Mistake{open_.line, fmt::format("the row is over {}; is a quote never closed?", format_size(limits::input))};
}

std::optional<CsvRows::Mistake> CsvRows::finish() {
  if (csv_fini(parser_.get(), on_cell, on_row, this) != 0) return Mistake{open_.line, "a quote is never closed"};
  deliver();
  return std::nullopt;
}

}  // namespace dorami::client
