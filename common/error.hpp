#pragma once
#include <cstdint>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

namespace dorami {

/// What went wrong, as far as a caller can act on it. Each kind has one HTTP status and one exit code.
enum class Fault : std::uint8_t {
  bad_input,        // 400
  unauthenticated,  // 401, and a coordinator that the token does not vouch for
  forbidden,        // 403
  not_found,        // 404
  conflict,         // 409
  too_large,        // 413
  internal,         // 500
  damaged,          // 500: stored data that is corrupt, or from a newer version
  unavailable,      // 503, and a peer that can't be reached: worth trying again
  full,             // 507
};

/// One line for a person, that names the cause and the place. The cores return it as a value; the code around them
/// throws it to whoever answers the user.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, std::string field = {})
      : std::runtime_error(message), fault_(fault), field_(std::move(field)) {}

  [[nodiscard]] Fault fault() const { return fault_; }
  /// The offending field of a request, such as "steps.main.retries", or empty.
  [[nodiscard]] const std::string& field() const { return field_; }

 private:
  Fault fault_;
  std::string field_;
};

/// An Error that reads "<what>: <text of errno>". Its fault is `full` when the disk or a quota is.
Error system_error(const std::string& what, Fault fault = Fault::internal);

[[noreturn]] void invariant_broken(const char* what, std::source_location where);

/// Stays on in release builds: to stop and recover from the store is safer than to run on with wrong state.
inline void invariant(bool holds, const char* what, std::source_location where = std::source_location::current()) {
  if (!holds) invariant_broken(what, where);
}

}  // namespace dorami
