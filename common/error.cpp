#include "common/error.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace dorami {

Error system_error(const std::string& what, Fault fault) {
  const int code = errno;
  return {code == ENOSPC || code == EDQUOT ? Fault::full : fault, what + ": " + std::generic_category().message(code)};
}

void invariant_broken(const char* what, std::source_location where) {
  throw std::logic_error(fmt::format("broken invariant at {}:{}: {}", where.file_name(), where.line(), what));
}

}  // namespace dorami
