#pragma once
#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/enum_from_string.hpp>
#include <boost/describe/enum_to_string.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <string_view>

/// Lists a struct's fields once; its cereal and JSON forms follow from the list. The order is the stored format, so
/// add a field at the end, with a default that suits records written without it.
#define DORAMI_FIELDS(Type, ...) BOOST_DESCRIBE_STRUCT(Type, (), (__VA_ARGS__))

namespace dorami {

template <class T>
concept Described = boost::describe::has_describe_members<T>::value;

template <class T>
concept DescribedEnum = boost::describe::has_describe_enumerators<T>::value;

template <class T>
using FieldsOf = boost::describe::describe_members<std::remove_const_t<T>, boost::describe::mod_public>;

/// Calls `visit(name, field)` for each listed field, in order.
template <class T, class Visit>
void for_each_field(T& object, Visit visit) {
  boost::mp11::mp_for_each<FieldsOf<T>>([&](auto field) { visit(field.name, object.*field.pointer); });
}

template <DescribedEnum E>
std::string_view name_of(E value) {
  return boost::describe::enum_to_string(value, "?");
}

}  // namespace dorami
