#include "client/access.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/error.hpp"
#include "common/units.hpp"

namespace dorami::client {
namespace {

Path announcement() { return state_folder() / "up"; }

Path last_job_file(const net::Token& token) { return state_folder() / ("last-" + token.fingerprint.substr(0, 16)); }

bool is_there(const Path& path) { return access(path.c_str(), F_OK) == 0 || errno == EACCES; }

std::string read_line(const Path& file) {
  const std::string text = read_file(file, 4 * KiB);
  return text.substr(0, text.find_first_of("\r\n"));
}

void write_state(const Path& file, std::string_view line) {
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(file.parent_path(), reported_by_the_write);
  replace_file(file, fmt::format("{}\n", line), 0600);
}

bool is_in_use(const Path& data) {
  const Fd lock(open((data / "lock").c_str(), O_RDONLY | O_CLOEXEC));
  return lock && flock(lock.get(), LOCK_SH | LOCK_NB) != 0;
}

Path local_data_folder(const Access& access) {
  if (!access.data.empty()) return access.data;
  if (!access.may_discover) {
    throw Error(Fault::unauthenticated, "inside a task no cluster is discovered; pass --url and --token-file");
  }
  if (is_there(announcement())) {
    Path announced = read_line(announcement());
    if (is_in_use(announced)) return announced;
  }
  return default_data_folder();
}

}  // namespace

net::Token given_token(const Access& access) {
  if (!access.token_file.empty()) return net::read_token(access.token_file);
  return net::parse_token(access.token, "DORAMI_TOKEN");
}

Endpoint find_endpoint(const Access& access) {
  Endpoint endpoint;
  if (!access.urls.empty()) endpoint.urls = net::parse_urls(access.urls);
  if (!access.anonymous && !(access.token_file.empty() && access.token.empty())) endpoint.token = given_token(access);
  const bool has_token = access.anonymous || endpoint.token;
  if (has_token && !endpoint.urls.empty()) return endpoint;

  endpoint.data = local_data_folder(access);
  if (endpoint.urls.empty()) {
    if (!is_there(endpoint.data / "url")) {
      throw Error(Fault::unavailable, "no coordinator is running with its data in " + endpoint.data.string());
    }
    endpoint.urls = net::parse_urls(read_line(endpoint.data / "url"));
  }
  if (!has_token) {
    if (!is_there(endpoint.data / "admin.token")) {
      throw Error(Fault::unauthenticated, "no token: pass --token-file, or set DORAMI_TOKEN_FILE or DORAMI_TOKEN");
    }
    endpoint.token = net::read_token(endpoint.data / "admin.token");
  }
  // Anyone may have taken the port since the file was written. Over TLS they fail the check before a secret is sent.
  for (net::Url& url : endpoint.urls) url.tls = url.tls || !access.anonymous;
  return endpoint;
}

Path default_data_folder() { return state_folder() / "coordinator"; }

void announce_data_folder(const Path& data) { write_state(announcement(), std::filesystem::absolute(data).string()); }

void remember_last_job(const net::Token& token, std::string_view job) { write_state(last_job_file(token), job); }

std::string recall_last_job(const net::Token& token) {
  if (!is_there(last_job_file(token))) {
    throw Error(Fault::not_found, "there is no `last` job: this user has submitted none to this cluster from here");
  }
  return read_line(last_job_file(token));
}

}  // namespace dorami::client
