#pragma once
#include <functional>

#include "common/files.hpp"
#include "serialization/field.hpp"

namespace dorami::client {

/// Parses a YAML or JSON file, or standard input for "-", and gives its root to `read`. An Error, also one that `read`
/// throws, then starts with the file's name and the line. An empty file is an empty map.
void read_document_file(const Path& file, const std::function<void(const Field&)>& read);

}  // namespace dorami::client
