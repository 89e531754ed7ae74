#pragma once
#include "client/api.hpp"
#include "client/cli/command.hpp"
#include "client/cli/console.hpp"

/// The options and steps that every client of the API shares.
namespace dorami::cli {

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

/// Gives `take` each page of a list until the list ends or `take` returns false. `wait` says how long the coordinator
/// may hold the next page back.
template <class Page, class Take, class Wait>
void for_each_page(client::Api& api, const std::string& route, Take take, Wait wait) {
  for (std::string target = route;;) {
    Page page = api.get<Page>(target, wait());
    if (!take(page) || !page.next) return;
    target = client::with_query(route, "after", *page.next);
  }
}

template <class Page, class Take>
void for_each_page(client::Api& api, const std::string& route, Take take) {
  for_each_page<Page>(api, route, take, [] { return Duration{}; });
}

}  // namespace dorami::cli
