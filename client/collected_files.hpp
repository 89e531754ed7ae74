#pragma once
#include <map>
#include <optional>
#include <string>

#include "client/output_folder.hpp"
#include "serialization/collected.hpp"

namespace dorami::client {

/// Writes out the `files` streams of tasks, one after another and in pieces of any size. Of several copies of a path it
/// keeps the one that serialization/collected.hpp says holds. Throws Error.
class CollectedFiles {
 public:
  explicit CollectedFiles(OutputFolder& folder) : folder_(folder) {}

  void take(std::string_view bytes);
  /// At the end of each task's stream.
  void end_stream() const;

  [[nodiscard]] std::uint64_t count() const { return written_.size(); }
  [[nodiscard]] std::uint64_t size() const;
  /// Paths of which tasks brought copies that differ in their time or size.
  [[nodiscard]] std::uint64_t contested() const;

 private:
  struct Copy {
    std::pair<std::int64_t, std::uint64_t> time_and_size;
    bool contested = false;
  };
  /// False if the header is not whole yet.
  bool begin_file(std::string_view& bytes);

  OutputFolder& folder_;
  std::map<std::string, Copy> written_;
  /// The start of a header.
  std::string pending_;
  /// Of the present file.
  std::optional<std::uint64_t> left_;
  bool keeping_ = false;
};

}  // namespace dorami::client
