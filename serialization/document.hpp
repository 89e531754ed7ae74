#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.hpp"

/// A parsed JSON or YAML text. Unlike a library's tree it keeps repeated keys, the spelling of numbers and each
/// value's line, and it takes two allocations however many values there are.
namespace dorami {

/// `plain` is YAML's unquoted scalar, or a word from the command line: the schema decides its type.
enum class Kind : std::uint8_t { null, boolean, number, text, plain, list, map };

/// An Error at a known line of a document.
class DocumentError : public Error {
 public:
  DocumentError(const Error& error, std::uint32_t line) : Error(error), line_(line) {}
  [[nodiscard]] std::uint32_t line() const { return line_; }

 private:
  std::uint32_t line_;
};

class Node;

/// Built in reading order. A map's children are its keys and values in turn. Building throws an Error past
/// limits::json_depth, limits::json_values or limits::request_body bytes of text.
class Document {
 public:
  /// The line of the values that are added next, from 1.
  void at_line(std::uint32_t line) { line_ = line; }
  /// Gives the start of the next scalar's text.
  void add_part(std::string_view text) { text_ += text; }
  void add(Kind kind, std::string_view text);
  void open(Kind kind);
  void close();
  /// Adds a copy of the whole value that was added when `size()` was `index`.
  void repeat(std::uint32_t index);

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(values_.size()); }
  /// Needs at least one value. Nodes are valid until the document changes or moves.
  [[nodiscard]] Node root() const;

 private:
  friend class Node;
  struct Value {
    /// Its text starts where that of the value before it ends.
    std::uint32_t text_end;
    /// The index past its last descendant.
    std::uint32_t end;
    std::uint32_t line;
    Kind kind;
  };
  std::vector<Value> values_;
  std::string text_;
  std::vector<std::uint32_t> open_;
  std::uint32_t line_ = 1;
};

/// A value in a Document, and an iterator over it and its later siblings.
class Node {
 public:
  Node(const Document& document, std::uint32_t index) : document_(&document), index_(index) {}

  [[nodiscard]] Kind kind() const { return value().kind; }
  [[nodiscard]] std::uint32_t line() const { return value().line; }
  /// A scalar's text.
  [[nodiscard]] std::string_view text() const {
    const std::uint32_t start = index_ == 0 ? 0 : document_->values_[index_ - 1].text_end;
    return {document_->text_.data() + start, value().text_end - start};
  }

  [[nodiscard]] Node begin() const { return {*document_, index_ + 1}; }
  [[nodiscard]] Node end() const { return {*document_, value().end}; }
  Node operator*() const { return *this; }
  Node& operator++() { return *this = end(); }
  bool operator==(const Node&) const = default;

  /// Calls `visit(key, value)`, with two Nodes, for each entry of a map.
  template <class Visit>
  void for_each_entry(Visit visit) const {
    for (Node key = begin(); key != end(); key = key.end().end()) visit(key, key.end());
  }

 private:
  [[nodiscard]] const Document::Value& value() const { return document_->values_[index_]; }

  const Document* document_;
  std::uint32_t index_;
};

inline Node Document::root() const { return {*this, 0}; }

/// Passes over a BOM. Throws an Error that gives the line and column.
Document parse_json(std::string_view text);

}  // namespace dorami
