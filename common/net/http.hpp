#pragma once
#include <map>
#include <string>
#include <string_view>

#include "common/error.hpp"

namespace dorami::net {

/// Names are in lower case.
using Headers = std::map<std::string, std::string, std::less<>>;

unsigned status_of(Fault fault);
Fault fault_of(unsigned status);
std::string_view status_title(unsigned status);

/// Percent-encodes a path segment or a query value.
std::string url_encode(std::string_view text);

}  // namespace dorami::net
