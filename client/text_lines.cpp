#include "client/text_lines.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <iconv.h>
#include <unistd.h>

#include <array>

#include "common/error.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::client {
namespace {

constexpr std::size_t block_size = 64 * KiB;

}  // namespace

Fd open_input(const Path& file) {
  return file == "-" ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : open_file(file, O_RDONLY);
}

std::string input_name(const Path& file) { return file == "-" ? "standard input" : file.string(); }

bool has_wide_bom(std::string_view start) { return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF"); }

TextLines::TextLines(const Path& file, std::string encoding, Separator separator)
    : file_(open_input(file)),
      name_(input_name(file)),
      encoding_(std::move(encoding)),
      end_mark_(separator == Separator::line ? '\n' : '\0') {
  const std::string start = read_block();
  if (!encoding_.empty()) choose_encoding(start);
  decode(start);
  // Spreadsheets on a Mac still end lines with CR alone.
  if (end_mark_ == '\n' && buffer_.find('\n') == std::string::npos && buffer_.find('\r') < buffer_.size() - 1) {
    end_mark_ = '\r';
  }
}

void TextLines::choose_encoding(std::string_view start) {
  if (has_wide_bom(start)) encoding_ = start.substr(2).starts_with(std::string(2, '\0')) ? "UTF-32" : "UTF-16";
  if (without_bom(start).size() < start.size()) encoding_ = "UTF-8";
  if (encoding_ == "UTF-8") return;
  iconv_t decoder = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(decoder) == -1) {
    throw Error(
        Fault::bad_input,
        fmt::format("'{}' is not an encoding; write one such as windows-1252 (`iconv -l` lists them)", encoding_));
  }
  decoder_ = std::shared_ptr<void>(decoder, iconv_close);
}

std::string TextLines::read_block() {
  std::string block = read_up_to(file_.get(), block_size, name_);
  ended_ = block.size() < block_size;
  return block;
}

void TextLines::decode(std::string_view block) {
  buffer_.erase(0, std::exchange(taken_, 0));
  (decoder_ ? undecoded_ : buffer_) += block;
  if (!decoder_) return;
  char* from = undecoded_.data();
  std::size_t left = undecoded_.size();
  // Returns 0, or why it stopped.
  const auto convert = [&](char** source) {
    std::array<char, 16 * KiB> text;
    char* to = text.data();
    std::size_t room = text.size();
    const int failure = iconv(decoder_.get(), source, &left, &to, &room) == SIZE_MAX ? errno : 0;
    buffer_.append(text.data(), to);
    return failure;
  };
  int failure = E2BIG;
  while (failure == E2BIG) failure = convert(&from);
  if (failure == EILSEQ) ended_ = true;
  // Some encodings hold a letter back, in case an accent follows.
  if (ended_) convert(nullptr);
  undecoded_.erase(0, undecoded_.size() - left);
}

void TextLines::refuse(std::uint64_t line, std::string_view why) const {
  throw Error(Fault::bad_input, fmt::format("{}, {} {}: {}", name_, end_mark_ == '\0' ? "item" : "line", line, why));
}

void TextLines::check(std::string_view line, bool is_last) const {
  if (line.find('\0') != std::string_view::npos) {
    refuse(encoding_.empty()
               ? "holds a NUL byte. Pass -0 if NUL separates the inputs, or --encoding UTF-16"
               : "holds a NUL byte, so it is not text. If it is in UTF-16, give UTF-16LE as its encoding");
  }
  if (line.size() - (line.ends_with('\r') ? 1 : 0) > limits::input) {
    refuse("an input may take at most " + format_size(limits::input));
  }
  if ((is_last && !undecoded_.empty()) || (!encoding_.empty() && !is_utf8(line))) {
    refuse(
        fmt::format("is not text in {}. Name the file's encoding, as in --encoding windows-1252, or `encoding` in a "
                    "job file",
                    encoding_));
  }
}

std::optional<std::string_view> TextLines::next() {
  std::size_t end = buffer_.find(end_mark_, taken_);
  for (; end == std::string::npos && !ended_ && buffer_.size() - taken_ <= limits::input + block_size;
       end = buffer_.find(end_mark_)) {
    decode(read_block());
  }
  if (taken_ >= buffer_.size() && undecoded_.empty()) return std::nullopt;
  const std::string_view line = std::string_view(buffer_).substr(taken_, end - taken_);
  taken_ += line.size() + 1;
  ++number_;
  check(line, end == std::string::npos);
  // On any line, since files may have been joined.
  return end_mark_ == '\0' ? line : without_bom(line);
}

std::optional<std::string_view> TextLines::next_filled() {
  while (const auto line = next()) {
    if (line->find_first_not_of(" \t\r") != std::string_view::npos) {
      return line->substr(0, line->find_last_not_of('\r') + 1);
    }
  }
  return std::nullopt;
}

}  // namespace dorami::client
