#pragma once
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"
#include "serialization/document.hpp"

namespace dorami {

/// A value of a user's document, with the path that leads to it. Each reader takes it as the type that the schema
/// wants, or throws a DocumentError that names the path.
class Field {
 public:
  using Visit = std::function<void(std::string_view key, const Field& value)>;

  /// `name` is how errors call it: empty for a document's root, or a flag such as "--retries".
  explicit Field(Node node, std::string_view name = {}) : node_(node), key_(name), line_(node.line()) {}

  [[nodiscard]] Kind kind() const { return node_.kind(); }
  [[nodiscard]] std::uint32_t line() const { return line_; }
  /// Such as "steps.main.run[2]".
  [[nodiscard]] std::string path() const;
  [[noreturn]] void refuse(std::string_view why, Fault fault = Fault::bad_input) const;
  /// Refuses its key as none of `known`.
  [[noreturn]] void refuse_unknown(std::span<const std::string_view> known) const;

  /// Runs `check`, and refuses this field with the Error that it throws.
  void blame(const std::function<void()>& check) const;

  /// Text of at most `limit` bytes, with no NUL.
  [[nodiscard]] std::string_view text(std::uint64_t limit) const;
  /// The same, but a number or a truth value counts too, as it is spelt.
  [[nodiscard]] std::string_view word(std::uint64_t limit) const;
  /// All of it as one line of JSON. An unquoted word is text, unless it is spelt as a JSON number, true or false.
  [[nodiscard]] std::string json() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] Duration duration() const;
  [[nodiscard]] std::uint64_t size() const;

  template <class Integer>
  [[nodiscard]] Integer integer(Integer least = std::numeric_limits<Integer>::min(),
                                Integer most = std::numeric_limits<Integer>::max()) const {
    constexpr auto widest = static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max());
    return static_cast<Integer>(wide_integer(static_cast<std::int64_t>(least),
                                             static_cast<std::int64_t>(std::min<std::uint64_t>(most, widest))));
  }

  /// The position of its text among `names`.
  [[nodiscard]] std::size_t choice(std::span<const std::string_view> names) const;

  void for_each_item(const std::function<void(const Field&)>& visit) const;
  /// Refuses a repeated key. What YAML's `<<` merges in comes last, less the keys that are already there.
  void for_each_entry(const Visit& visit) const;

 private:
  Field(Node node, const Field& parent, std::string_view key, std::uint32_t line)
      : node_(node), parent_(&parent), key_(key), line_(line) {}
  [[nodiscard]] std::int64_t wide_integer(std::int64_t least, std::int64_t most) const;
  void append_json(std::string& out) const;
  [[noreturn]] void refuse_kind(std::string_view wanted) const;

  Node node_;
  const Field* parent_ = nullptr;
  std::string_view key_;
  std::uint32_t index_ = 0;
  std::uint32_t line_;
};

/// "; did you mean 'x'?" for the one of `known` that `word` may be a slip for, or nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);
/// The same, or else "; the `plural` are a, b, c", with the first few dozen.
std::string nearest_or_all(std::string_view word, std::span<const std::string_view> known, std::string_view plural);

}  // namespace dorami
