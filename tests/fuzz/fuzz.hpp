#pragma once
#include <optional>
#include <string_view>

#include "common/error.hpp"
#include "common/files.hpp"

/// A target may refuse its bytes by throwing an Error. Any other exception is a finding, as are a crash, a hang and a
/// broken invariant.
namespace dorami::fuzz {

using Target = void (*)(std::string_view bytes);

/// Offers a target under the name that scripts/fuzz takes.
bool add(std::string_view name, Target target) noexcept;

#define DORAMI_FUZZ(name)                                        \
  void fuzz_##name(std::string_view bytes);                      \
  const bool has_##name = dorami::fuzz::add(#name, fuzz_##name); \
  void fuzz_##name(std::string_view bytes)

/// For a step that follows from an accepted input, and so may not throw even an Error.
template <class Step>
auto must(Step step) noexcept {  // NOLINT(bugprone-exception-escape): std::terminate reports the finding
  return step();
}

/// Takes what comes before the first `separator`, and that too, off the front of `bytes`.
std::string_view take_until(std::string_view& bytes, char separator);
/// Takes one byte off the front, or gives 0 if there is none.
unsigned take_byte(std::string_view& bytes);

/// A file in memory that holds `bytes` until the next call.
Path as_file(std::string_view bytes);

}  // namespace dorami::fuzz
