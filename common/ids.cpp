#include "common/ids.hpp"

#include <array>
#include <charconv>

#include "common/text.hpp"

namespace dorami {

constexpr int id_base = 36;

std::string to_string(JobId job) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number(job), id_base).ptr};
}

std::optional<JobId> parse_job_id(std::string_view text) {
  const auto value = parse_integer<std::uint64_t>(text, id_base);
  return value ? std::optional(JobId{*value}) : std::nullopt;
}

}  // namespace dorami
