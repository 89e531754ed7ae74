#pragma once
#include <string_view>

/// Takes standard input and output for the protocol, and leads all other writing to the task's log.
namespace dorami::inline sdk::detail {

/// No child process inherits them.
struct ProtocolPipes {
  int in = -1;
  int out = -1;
};

/// From then on descriptor 0 is empty and 1 is standard error. A worker's handler does it before `main`.
ProtocolPipes claim_pipes();

/// Gives `take` what is written to `stdout`, std::cout, std::cerr or std::clog, on the thread that writes it. What it
/// declines by returning false goes to standard error. `stderr` stays as it is, for the last words of a crash.
void divert_printing(bool (*take)(std::string_view));

}  // namespace dorami::inline sdk::detail
