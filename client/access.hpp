#pragma once
#include <optional>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "common/net/address.hpp"
#include "common/net/token.hpp"

namespace dorami::client {

/// What the user said about the coordinator. Whatever is left empty comes from a local coordinator's data folder.
struct Access {
  /// Comma-separated.
  std::string urls;
  Path token_file;
  /// The text of DORAMI_TOKEN, for when there is no `token_file`.
  std::string token;
  /// The local coordinator's folder, or empty to look for one.
  Path data;
  /// False inside a task, which must not pick up the admin token of the machine that it happens to run on.
  bool may_discover = true;
  /// For the routes that need no token.
  bool anonymous = false;
};

struct Endpoint {
  std::vector<net::Url> urls;
  std::optional<net::Token> token;
  /// The folder that either came from, if any.
  Path data;
};

/// Reads the files afresh. Throws an Error, of Fault::unavailable if a local coordinator may yet start.
Endpoint find_endpoint(const Access& access);

/// The token in `token_file`, or else `token`.
net::Token given_token(const Access& access);

Path default_data_folder();
/// Lets this user's clients find the coordinator in `data` for as long as it runs.
void announce_data_folder(const Path& data);

/// What `last` stands for. Each cluster, known by its token's fingerprint, has its own.
void remember_last_job(const net::Token& token, std::string_view job);
std::string recall_last_job(const net::Token& token);

}  // namespace dorami::client
