#include "client/sdk/stdio.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "common/files.hpp"

namespace dorami::inline sdk::detail {
namespace {

/// Set once the pipes are taken, so that a handler's children keep their own standard output.
constexpr const char* claimed_variable = "DORAMI_HANDLER_CLAIMED";

bool (*diversion)(std::string_view) = nullptr;

/// Ahead of other initialisers, which may print.
[[gnu::constructor(101)]] void claim_if_started_as_handler() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (is_set("DORAMI_WORKER") && !is_set("DORAMI_TASK") && !is_set(claimed_variable)) claim_pipes();
}

ssize_t write_diverted(void* /*cookie*/, const char* bytes, std::size_t size) {
  return static_cast<ssize_t>(diversion({bytes, size}) ? size : std::fwrite(bytes, 1, size, stderr));
}

/// The standard streams' own buffers are tied to the files that the process started with.
class DivertedBuffer : public std::streambuf {
  std::streamsize xsputn(const char* bytes, std::streamsize size) override {
    return write_diverted(nullptr, bytes, static_cast<std::size_t>(size));
  }
  int_type overflow(int_type letter) override {
    const char byte = traits_type::to_char_type(letter);
    if (letter != traits_type::eof()) write_diverted(nullptr, &byte, 1);
    return traits_type::not_eof(letter);
  }
};

}  // namespace

ProtocolPipes claim_pipes() {
  static const ProtocolPipes pipes = [] {
    const ProtocolPipes taken{fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)};
    dup2(Fd(open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    setenv(claimed_variable, "1", 1);
    return taken;
  }();
  return pipes;
}

void divert_printing(bool (*take)(std::string_view)) {
  std::cout.flush();
  std::fflush(stdout);
  diversion = take;
  // Both are used until the process ends, by other objects' destructors too.
  static auto* const buffer = new DivertedBuffer;
  for (std::ostream* stream : {&std::cout, &std::cerr, &std::clog}) stream->rdbuf(buffer);
  stdout = fopencookie(nullptr, "w", {.write = write_diverted});
  std::setvbuf(stdout, nullptr, _IONBF, 0);
}

}  // namespace dorami::inline sdk::detail
