#pragma once
#include <map>
#include <string>

namespace dorami::postgres {

/// Where a database is, and how to log in.
struct Url {
  /// Throws an Error that repeats no part of `text`, since in a malformed URL any part may be the password.
  explicit Url(const std::string& text);

  /// libpq's, with our defaults. They hold the password.
  std::map<std::string, std::string> parameters;
  /// For messages.
  std::string name;
};

}  // namespace dorami::postgres
