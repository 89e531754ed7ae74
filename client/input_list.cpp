#include "client/input_list.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "common/error.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::client {

constexpr std::size_t block_size = 64 * KiB;
constexpr auto npos = std::string_view::npos;

Fd open_input(const Path& file) {
  return file == "-" ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : open_file(file, O_RDONLY);
}

std::string input_name(const Path& file) { return file == "-" ? "standard input" : file.string(); }

void refuse_wide_text(std::string_view start, const std::string& name) {
  if (!start.starts_with("\xFF\xFE") && !start.starts_with("\xFE\xFF")) return;
  throw Error(Fault::bad_input,
              name + " is in UTF-16; save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`");
}

InputList::InputList(const Path& file, Separator separator)
    : file_(open_input(file)),
      name_(input_name(file)),
      separator_(separator),
      end_mark_(separator == Separator::line ? '\n' : '\0') {
  read_more();
  if (separator == Separator::nul) return;
  // Without a NUL the same two bytes are merely the start of an input that is not UTF-8.
  if (buffer_.find('\0') != npos) refuse_wide_text(buffer_, name_);
  // Spreadsheets on a Mac still end lines with CR alone.
  if (buffer_.find('\n') == npos && buffer_.find('\r') < buffer_.size() - 1) end_mark_ = '\r';
}

void InputList::read_more() {
  buffer_.erase(0, std::exchange(taken_, 0));
  const std::string block = read_up_to(file_.get(), block_size, name_);
  buffer_ += block;
  ended_ = block.size() < block_size;
}

void InputList::refuse(std::string_view why) const {
  throw Error(Fault::bad_input,
              fmt::format("{}, {} {}: {}", name_, separator_ == Separator::line ? "line" : "item", items_, why));
}

std::optional<std::string_view> InputList::next_item() {
  std::size_t end = buffer_.find(end_mark_, taken_);
  for (; end == npos && !ended_ && buffer_.size() - taken_ <= limits::input + block_size;
       end = buffer_.find(end_mark_)) {
    read_more();
  }
  if (taken_ >= buffer_.size()) return std::nullopt;
  const std::string_view item = std::string_view(buffer_).substr(taken_, end - taken_);
  taken_ += item.size() + 1;
  ++items_;
  return item;
}

std::optional<std::string_view> InputList::next() {
  while (auto item = next_item()) {
    if (separator_ == Separator::line) {
      if (item->find('\0') != npos) {
        refuse("holds a NUL byte. Pass -0 if NUL separates the inputs; if the file is in UTF-16, save it as UTF-8");
      }
      item = without_bom(item->substr(0, item->find_last_not_of('\r') + 1));
    }
    if (item->size() > limits::input) refuse("an input may take at most " + format_size(limits::input));
    if (separator_ == Separator::nul || item->find_first_not_of(" \t") != npos) return item;
  }
  return std::nullopt;
}

}  // namespace dorami::client
