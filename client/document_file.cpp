#include "client/document_file.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>  // Defines what parser.h only declares, which clang-tidy would take for our Node.
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

#include "client/text_lines.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::client {
namespace {

constexpr auto npos = std::string_view::npos;

std::uint32_t line_of(const YAML::Mark& mark) { return static_cast<std::uint32_t>(std::max(mark.line, 0)) + 1; }

[[noreturn]] void refuse(std::uint32_t line, const std::string& why) {
  throw DocumentError(Error(Fault::bad_input, why), line);
}

class YamlBuilder final : public YAML::EventHandler {
 public:
  YamlBuilder(Document& document, std::string_view source) : document_(document), source_(source) {}

  [[nodiscard]] std::uint32_t line() const { return line_; }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (depth_ == 0) return;
    start(mark, anchor);
    document_.add(Kind::null, null_spelling(mark));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    start(mark, YAML::NullAnchor);
    const std::uint32_t before = document_.size();
    document_.repeat(anchors_.at(anchor));
    repeated_ += document_.size() - before;
    if (repeated_ > limits::alias_values) {
      throw Error(Fault::too_large,
                  fmt::format("aliases expand to more than {} values; nest fewer aliases in one another",
                              limits::alias_values));
    }
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    start(mark, anchor);
    // An unquoted word that starts with "!" would otherwise vanish from a command.
    if (tag.size() > 1 && tag.starts_with('!')) refuse(line_, fmt::format("'{}' is a YAML tag; put it in quotes", tag));
    document_.add(tag == "!" || tag.ends_with(":str") ? Kind::text : Kind::plain, text);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void start(const YAML::Mark& mark, YAML::anchor_t anchor) {
    line_ = line_of(mark);
    if (depth_ == 0 && document_.size() > 0) refuse(line_, "a second document starts here; the file may hold only one");
    document_.at_line(line_);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = document_.size();
  }
  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    start(mark, anchor);
    document_.open(kind);
    ++depth_;
  }
  void close() {
    document_.close();
    --depth_;
  }

  /// yaml-cpp drops the spelling of a null, which is text like any other where the schema wants text. The mark of an
  /// omitted value is that of whatever follows it.
  [[nodiscard]] std::string_view null_spelling(const YAML::Mark& mark) const {
    const std::string_view rest = source_.substr(std::min(static_cast<std::size_t>(mark.pos), source_.size()), 5);
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n,]}"));
    return word == "~" || word == "null" || word == "Null" || word == "NULL" ? word : "";
  }

  Document& document_;
  std::string_view source_;
  std::map<YAML::anchor_t, std::uint32_t> anchors_;
  std::uint64_t repeated_ = 0;
  std::uint32_t depth_ = 0;
  std::uint32_t line_ = 1;
};

/// yaml-cpp's own words do not name the slips that can't be seen, or that come with pasting.
std::string yaml_mistake(const YAML::Exception& error, std::string_view text) {
  if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) return "a quote is never closed";
  if (error.msg == YAML::ErrorMsg::UNKNOWN_ANCHOR || error.msg == YAML::ErrorMsg::ALIAS_NOT_FOUND) {
    return "a word that starts with * is an alias, and this one has no anchor; put a cron line or a glob in quotes";
  }
  if (text.starts_with("```")) return "remove the ``` lines around it";
  if (text.find('\n') == npos && text.find('\r') != npos) return "its lines end in CR alone; save it with LF or CRLF";
  if (text.find("\n\t") != npos) return error.msg + "; indent with spaces, not tabs";
  if (text.find("\xC2\xA0") != npos) return error.msg + "; the file holds a no-break space, which is no space to YAML";
  return error.msg;
}

Document parse_yaml(std::string_view text) {
  if (text.size() > limits::yaml_file) {
    throw Error(Fault::too_large, fmt::format("YAML may take at most {}; use JSON", format_size(limits::yaml_file)));
  }
  Document document;
  YamlBuilder builder(document, text);
  // yaml-cpp accepts a quoted text that the end of the file cuts off, but not one that meets this marker.
  std::istringstream stream(std::string(text) + (text.ends_with('\n') ? "...\n" : "\n...\n"));
  try {
    YAML::Parser parser(stream);
    // A stray comma at the top makes yaml-cpp report empty documents without end.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > 8) refuse(builder.line(), "malformed YAML");
    }
  } catch (const YAML::Exception& error) {
    refuse(line_of(error.mark), "malformed YAML: " + yaml_mistake(error, text));
  } catch (const Error& error) {
    throw DocumentError(error, builder.line());
  }
  if (document.size() == 0) document.add(Kind::map, "");
  return document;
}

bool is_json(const Path& file, std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (file.extension() == ".yaml" || file.extension() == ".yml" || first == npos) return false;
  const std::size_t second = text.find_first_not_of(" \t\r\n", first + 1);
  return file.extension() == ".json" || (text[first] == '{' && second != npos && text[second] == '"');
}

void check_encoding(std::string_view text) {
  if (is_utf8(text) && text.find('\0') == npos) return;
  for (std::uint32_t line = 1;; ++line) {
    const std::string_view row = text.substr(0, text.find('\n'));
    if (!is_utf8(row) || row.find('\0') != npos) refuse(line, "this line is not UTF-8 text; save the file as UTF-8");
    text.remove_prefix(row.size() + 1);
  }
}

}  // namespace

void read_document_file(const Path& file, const std::function<void(const Field&)>& read) {
  const std::string name = input_name(file);
  const std::string bytes = read_up_to(open_input(file).get(), limits::request_body + 1, name);
  try {
    if (has_wide_bom(bytes)) refuse(1, "the file is in UTF-16; save it as UTF-8");
    if (bytes.size() > limits::request_body) {
      throw Error(Fault::too_large, "is larger than " + format_size(limits::request_body));
    }
    const std::string_view text = without_bom(bytes);
    check_encoding(text);
    const Document document = is_json(file, text) ? parse_json(text) : parse_yaml(text);
    read(Field(document.root()));
  } catch (const DocumentError& error) {
    throw Error(error.fault(), fmt::format("{}:{}: {}", name, error.line(), error.what()), error.field());
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("{}: {}", name, error.what()), error.field());
  }
}

}  // namespace dorami::client
