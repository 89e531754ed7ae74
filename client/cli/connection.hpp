#pragma once
#include "client/api.hpp"
#include "client/cli/command.hpp"
#include "client/cli/console.hpp"

/// The options and steps that every client of the API shares.
namespace dorami::cli {

using client::for_each_page;

inline constexpr Option url_option{"url", "URL", "The coordinator, or several; by default a local one",
                                   true,  0,     Repeat::list};
inline constexpr Option token_file_option{"token-file", "FILE", "Holds the token; or set DORAMI_TOKEN", true};
inline constexpr Option local_data_option{"data", "DIR", "Take the URL and token from this coordinator's folder", true};
inline constexpr Option json_option{"json", "", "Print one JSON object per line"};

inline Options connection_options() { return {&url_option, &token_file_option, &local_data_option}; }

/// `urls` is the option that names the coordinator.
client::Access read_access(const Arguments& arguments, const Option& urls = url_option);
client::Api connect(const Arguments& arguments, Console& console);

/// An id, or `last`.
JobId find_job(client::Api& api, const std::string& word);

/// Makes `job` the `last` one. Returns why it could not, if so.
std::optional<std::string> remember_job(client::Api& api, JobId job);

}  // namespace dorami::cli
