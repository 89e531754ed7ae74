#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct csv_parser;

namespace dorami::client {

struct CsvRow {
  /// Where it starts, from 1.
  std::uint64_t line = 0;
  std::vector<std::string> cells;

  /// How many cells are not empty.
  [[nodiscard]] std::size_t filled() const;
  /// Its width, less the empty cells at its end.
  [[nodiscard]] std::size_t reach() const;
};

/// Turns the lines of a file into rows, with libcsv. A cell loses the spaces around it, unless they are in quotes.
class CsvRows {
 public:
  using Take = std::function<void(const CsvRow&)>;
  struct Mistake {
    std::uint64_t line = 0;
    std::string why;
  };

  CsvRows(char separator, Take take);

  /// Takes the next line, with its end mark. Nothing may follow a Mistake.
  std::optional<Mistake> add(std::string_view line);
  std::optional<Mistake> finish();

 private:
  static void on_cell(void* bytes, std::size_t size, void* self);
  static void on_row(int, void* self);
  std::size_t parse(std::string_view text);
  void deliver();

  std::shared_ptr<csv_parser> parser_;
  Take take_;
  std::uint64_t lines_ = 0;
  /// The row that is being read, and the bytes of its lines so far.
  CsvRow open_;
  std::uint64_t open_size_ = 0;
  /// They wait here, so that no exception passes through the C library.
  std::vector<CsvRow> ended_;
};

}  // namespace dorami::client
