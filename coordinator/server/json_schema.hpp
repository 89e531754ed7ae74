#pragma once
#include <boost/core/type_name.hpp>
#include <boost/json/value.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/views.hpp"

namespace dorami::server {

/// Makes the JSON Schemas of views from their field lists, to match what serialization/json_writer.hpp writes.
class Schemas {
 public:
  template <class T>
  boost::json::object of() {
    return schema(static_cast<const T*>(nullptr));
  }

  static boost::json::object reference(std::string_view name) {
    return {{"$ref", std::string("#/components/schemas/").append(name)}};
  }

  /// What the references lead to.
  boost::json::object named;

 private:
  static boost::json::object of_type(std::string_view type) { return {{"type", type}}; }
  static boost::json::object schema(const std::string*) { return of_type("string"); }
  static boost::json::object schema(const JobId*) { return of_type("string"); }
  static boost::json::object schema(const WallTime*) { return {{"type", "string"}, {"format", "date-time"}}; }
  static boost::json::object schema(const bool*) { return of_type("boolean"); }
  static boost::json::object schema(const double*) { return of_type("number"); }

  template <std::integral T>
  static boost::json::object schema(const T*) {
    boost::json::object number = of_type("integer");
    if (std::is_unsigned_v<T>) number["minimum"] = 0;
    return number;
  }

  template <DescribedEnum E>
  static boost::json::object schema(const E*) {
    boost::json::array names;
    boost::mp11::mp_for_each<boost::describe::describe_enumerators<E>>([&](auto one) { names.emplace_back(one.name); });
    boost::json::object choice = of_type("string");
    choice["enum"] = std::move(names);
    return choice;
  }

  template <class T>
  boost::json::object schema(const std::optional<T>*) {
    boost::json::object either;
    either["anyOf"] = boost::json::array{of<T>(), of_type("null")};
    return either;
  }

  template <class T>
  boost::json::object schema(const std::vector<T>*) {
    return {{"type", "array"}, {"items", of<T>()}};
  }

  template <class T>
  boost::json::object schema(const std::map<std::string, T>*) {
    return {{"type", "object"}, {"additionalProperties", of<T>()}};
  }

  template <Described T>
  boost::json::object schema(const T*) {
    const std::string qualified = boost::core::type_name<T>();
    const std::string name = qualified.substr(qualified.rfind(':') + 1);
    if (named.contains(name)) return reference(name);
    boost::json::object properties;
    boost::json::array required;
    const T sample{};
    for_each_field(sample, [&]<class Field>(const std::string& key, const Field&) {
      if constexpr (std::is_same_v<Field, Bytes> || std::is_same_v<Field, std::optional<Bytes>>) {
        properties[key].emplace_object()["description"] = "Text, or a JSON value. Absent if it is not UTF-8.";
        properties[key + "_base64"] = boost::json::object{{"type", "string"}, {"contentEncoding", "base64"}};
      } else {
        properties[key] = of<Field>();
        required.emplace_back(key);
      }
    });
    named[name] = boost::json::object{{"type", "object"}, {"required", required}, {"properties", properties}};
    return reference(name);
  }
};

}  // namespace dorami::server
