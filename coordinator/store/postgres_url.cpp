#include "coordinator/store/postgres_url.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "common/error.hpp"
#include "common/text.hpp"
#include "coordinator/store/postgres_library.hpp"

namespace dorami::postgres {
namespace {

[[noreturn]] void refuse(std::string_view why) {
  throw Error(Fault::bad_input,
              fmt::format("the store's URL {}. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any of "
                          "@ / ? & % or a space inside a part encoded, as %40 for @",
                          why));
}

/// libpq would take the rest of such a password for a host or a database, and name that in its errors.
bool has_stray_at_sign(std::string_view rest) {
  const std::size_t last = rest.rfind('@');
  return last != std::string_view::npos && rest.find_first_of("@/?") < last;
}

bool is_on_this_machine(std::string_view host) {
  const bool is_loopback = host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string_view::npos;
  return host.empty() || host.starts_with('/') || host == "localhost" || host == "::1" || is_loopback;
}

}  // namespace

Url::Url(const std::string& text) {
  if (!text.starts_with("postgresql://") && !text.starts_with("postgres://"))
    refuse("does not start with postgresql://");
  if (has_stray_at_sign(std::string_view(text).substr(text.find("//") + 2))) refuse("has an @ out of place");
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      DORAMI_PQ(PQconninfoParse)(text.c_str(), nullptr), DORAMI_PQ(PQconninfoFree));
  if (!parsed) refuse("is malformed, or has a parameter that libpq does not know");

  // As libpq does, the environment fills in what the URL leaves out.
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    const char* value = option->val == nullptr && option->envvar != nullptr ? std::getenv(option->envvar) : option->val;
    if (value != nullptr) parameters[option->keyword] = value;
  }
  const auto part = [this](const char* keyword) {
    const auto found = parameters.find(keyword);
    return found == parameters.end() ? std::string_view() : found->second;
  };
  for (const std::string_view port : split(part("port"), ',')) {
    if (!port.empty() && !parse_integer<std::uint16_t>(port)) refuse("has a port that is not a number up to 65535");
  }
  name = printable(fmt::format("the database{}{} on {}", part("dbname").empty() ? "" : " ", part("dbname"),
                               part("host").empty() ? "this machine" : part("host")));

  const bool is_near = std::ranges::all_of(split(part("host"), ','), is_on_this_machine) &&
                       std::ranges::all_of(split(part("hostaddr"), ','), is_on_this_machine);
  if (!is_near && !parameters.contains("service")) parameters.emplace("sslmode", "require");
  parameters.insert({{"target_session_attrs", "read-write"},
                     {"connect_timeout", "2"},
                     {"keepalives_idle", "10"},
                     {"keepalives_interval", "2"},
                     {"keepalives_count", "3"},
                     {"tcp_user_timeout", "10000"},
                     {"fallback_application_name", "dorami"}});
}

}  // namespace dorami::postgres
