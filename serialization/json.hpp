#pragma once
#include <string>
#include <string_view>

#include "common/views.hpp"

/// The JSON form of the structs in common/views.hpp. JobId is a string, WallTime is RFC 3339, and an enum is its name.
namespace dorami {

/// One line of valid UTF-8, with no newline at its end.
template <class View>
std::string to_json(const View& view);

/// Reads an answer. It passes over unknown fields, so that a client works with a newer coordinator. Throws Error.
template <class View>
View from_json(std::string_view text);

/// Reads the body of a change. It refuses unknown fields and values out of range. Throws an Error that names the field.
JobChange parse_job_change(std::string_view text);

}  // namespace dorami
