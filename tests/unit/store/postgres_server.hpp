#pragma once
#include <string>

namespace dorami::test {

/// The URL of an empty database, on a server that starts at the first call and ends with this process.
std::string new_database();

}  // namespace dorami::test
