#pragma once
#include <string>
#include <variant>
#include <vector>

namespace dorami {

/// Keys from `from` up to, and without, `to`. Keys are ordered as unsigned bytes.
struct KeyRange {
  std::string from;
  std::string to;
};

struct Put {
  std::string key;
  std::string value;
};

struct Erase {
  KeyRange range;
};

/// Changes to the store that take effect in order, all or none.
using Batch = std::vector<std::variant<Put, Erase>>;

}  // namespace dorami
