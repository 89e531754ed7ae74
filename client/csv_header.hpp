#pragma once
#include <span>

#include "client/csv_rows.hpp"
#include "client/text_lines.hpp"

namespace dorami::client {

/// A column that a step names.
struct WantedColumn {
  std::string name;
  /// Another column that will do, as `url` does for {host}.
  std::string substitute;
  bool required = true;
};

struct CsvHeader {
  struct Field {
    std::string name;
    std::size_t column = 0;
  };

  char separator = ',';
  CsvRow row;
  /// A column has the name that the step gives it, or else its own. One with none of its own is "column 3".
  std::vector<Field> fields;
};

/// Finds the separator and the header row in `start`, the first lines of `file` with their end marks. The header is the
/// first row that has all the wanted columns, whatever their letter case and their spaces, '_' and '-'. With none
/// wanted it is the first row that is no title. Empty if all the rows are. Throws an Error that names the line.
std::optional<CsvHeader> find_header(const TextLines& file, std::span<const std::string> start,
                                     std::span<const WantedColumn> wanted);

}  // namespace dorami::client
