#include "client/cli/connection.hpp"

#include <fmt/core.h>

#include "worker/tasks/task_client.hpp"

namespace dorami::cli {

client::Access read_access(const Arguments& arguments, const Option& urls) {
  client::Access access{.token_file = arguments.text(token_file_option),
                        .token = environment_variable("DORAMI_TOKEN"),
                        .data = arguments.text(local_data_option),
                        .may_discover = !in_task::inside_task()};
  for (const std::string& url : arguments.values(urls)) access.urls.append(access.urls.empty() ? "" : ",").append(url);
  // An empty --url is most likely an unset shell variable, and must not quietly mean the local cluster.
  if (arguments.has(urls) && access.urls.empty()) arguments.field(urls)->refuse("is empty");
  if (!access.token.empty() && arguments.has(token_file_option) &&
      arguments.settings.at(&token_file_option).origin() == Setting::Origin::file) {
    access.token_file.clear();
  }
  return access;
}

client::Api connect(const Arguments& arguments, Console& console) {
  client::Api api(read_access(arguments));
  api.patience().notice = [&console](const std::string& message) { console.note(message); };
  return api;
}

std::optional<std::string> remember_job(client::Api& api, JobId job) {
  try {
    if (api.access().may_discover) client::remember_last_job(api.token(), to_string(job));
    return std::nullopt;
  } catch (const Error& error) {
    return fmt::format("`last` will not name this job: {}", error.what());
  }
}

JobId find_job(client::Api& api, const std::string& word) {
  const auto job = parse_job_id(word == "last" ? client::recall_last_job(api.token()) : word);
  if (!job) throw Error(Fault::not_found, fmt::format("there is no job '{}'; `dorami jobs` lists them", word));
  return *job;
}

}  // namespace dorami::cli
