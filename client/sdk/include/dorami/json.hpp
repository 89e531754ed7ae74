#pragma once
#include <boost/describe.hpp>
#include <boost/json/value.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

/// Inputs and outputs travel as JSON. A type may be one if Boost.JSON converts it: numbers, strings, containers,
/// structs with BOOST_DESCRIBE_STRUCT, and whatever has a `tag_invoke`.
namespace dorami::inline sdk {

/// Any JSON value.
using Json = boost::json::value;

/// A value does not fit its type, or a checkpoint is damaged or of another type.
class BadValue : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

namespace detail {

/// Both throw BadValue for what JSON can't hold.
void append_text(std::string& out, std::string_view text);
void append_value(std::string& out, const Json& value);
/// A JSON string's content, or any other value as it is written.
std::string text_of(std::string_view json);
Json parse(std::string_view json);
/// What a string spells, if that is JSON and not a string again; null otherwise.
Json parse_again(const Json& value);
[[noreturn]] void refuse_value(std::string_view json, std::string_view why);

template <class T>
void append_json(std::string& out, const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string_view> && !std::is_null_pointer_v<T>) {
    append_text(out, value);
  } else {
    append_value(out, boost::json::value_from(value));
  }
}

template <class T>
std::string json_text(const T& value) {
  std::string text;
  append_json(text, value);
  return text;
}

template <class T>
T convert(const Json& value);

/// Boost.JSON's own conversion wants every key and no other, and names none in its error.
template <class T>
T convert_struct(const Json& value) {
  if (!value.is_object()) throw BadValue("an object was expected");
  T object{};
  using Members = boost::describe::describe_members<T, boost::describe::mod_public | boost::describe::mod_inherited>;
  boost::mp11::mp_for_each<Members>([&](auto member) {
    auto& field = object.*member.pointer;
    using Field = std::remove_reference_t<decltype(field)>;
    try {
      if (const Json* given = value.get_object().if_contains(member.name)) {
        field = convert<Field>(*given);
      } else if constexpr (!requires { field.has_value(); }) {
        throw BadValue("is missing");
      }
    } catch (const BadValue& error) {
      throw BadValue(std::string(member.name) + ": " + error.what());
    }
  });
  return object;
}

/// A line of `dorami map` and a cell of a CSV file are text, so "42" counts as 42 where text does not fit.
template <class T>
T convert(const Json& value) {
  if constexpr (boost::describe::has_describe_members<T>::value) {
    return convert_struct<T>(value.is_string() ? parse_again(value) : value);
  } else {
    try {
      return boost::json::value_to<T>(value);
    } catch (const boost::system::system_error& error) {
      if (const Json spelt = parse_again(value); !spelt.is_null()) return convert<T>(spelt);
      throw BadValue(error.code().message());
    }
  }
}

template <class T>
T from_json_text(std::string_view json) {
  if constexpr (std::is_same_v<T, std::string>) {
    return text_of(json);
  } else {
    try {
      return convert<T>(parse(json));
    } catch (const BadValue& error) {
      refuse_value(json, error.what());
    }
  }
}

}  // namespace detail
}  // namespace dorami::inline sdk
