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
/// The `detail` of a problem+json body, made printable, or else the status and its title.
std::string problem_detail(unsigned status, std::string_view body);

/// Percent-encodes a path segment or a query value.
std::string url_encode(std::string_view text);

}  // namespace dorami::net
