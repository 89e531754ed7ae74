#pragma once
#include <memory>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "common/net/address.hpp"
#include "common/net/loop.hpp"

namespace dorami {

struct CoordinatorOptions {
  Path data;
  /// A postgresql:// URL that several coordinators share, or empty for a store in `data`. It may hold a password.
  std::string store;
  net::Address listen{"127.0.0.1"};
  /// Further host names and addresses for the certificate. They are remembered.
  std::vector<std::string> san;
  /// The operator's own certificate and key, or both empty.
  Path tls_cert;
  Path tls_key;
  Duration worker_timeout = 6s;
  Duration retain = 30 * 24h;
};

/// Makes whatever is missing of the store, the CA and the tokens, and writes the token files and ca.pem.
void init_data_folder(const Path& data, const std::vector<std::string>& san, const std::string& store);

/// Copies a stopped cluster, with its tokens. Each of `from` and `to` is a data folder or a postgresql:// URL. Refuses
/// a target that already holds a cluster.
void copy_store(const std::string& from, const std::string& to);

/// Makes a new data folder from the file that `dorami backup` wrote. Refuses a folder that already has a store.
void restore_data_folder(const Path& backup, const Path& data);

/// Serves from its construction, for as long as `loop` runs. Throws Error if it can't start; a store that turns out to
/// be damaged throws from Loop::run.
class Coordinator {
 public:
  Coordinator(net::Loop& loop, const CoordinatorOptions& options);
  ~Coordinator();
  /// As written to the `url` file.
  [[nodiscard]] std::string url() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace dorami
