#include "coordinator/server/coordinator.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "common/log.hpp"
#include "common/version.hpp"
#include "coordinator/server/data_folder.hpp"
#include "coordinator/server/services.hpp"

namespace dorami {
namespace {

void check_options(const CoordinatorOptions& options) {
  if (options.worker_timeout < 200ms) throw Error(Fault::bad_input, "--worker-timeout must be at least 200ms");
  if (options.retain < 1s) throw Error(Fault::bad_input, "--retain must be at least 1s, so that results can be read");
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    throw Error(Fault::bad_input, "--tls-cert and --tls-key go together");
  }
}

bool is_wildcard(const net::Address& address) { return address.host == "0.0.0.0" || address.host == "::"; }

net::ServerCertificates certificates_for(const CoordinatorOptions& options, const server::Access& access) {
  std::vector<std::string> names;
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (gethostname(host.data(), host.size() - 1) == 0 && net::is_host_name(host.data())) names.emplace_back(host.data());
  if (!is_wildcard(options.listen)) names.push_back(options.listen.host);
  net::ServerCertificates certificates{access.issue_certificate(std::move(names))};
  if (!options.tls_cert.empty()) certificates.own = {read_file(options.tls_cert, MiB), read_file(options.tls_key, MiB)};
  return certificates;
}

}  // namespace

struct Coordinator::Parts {
  Parts(net::Loop& loop, const CoordinatorOptions& options)
      : folder(options.data, options.san, options.store),
        services(loop, *folder.store, folder.access, options.data, options.worker_timeout, options.retain),
        http(loop, options.listen, certificates_for(options, folder.access), server::api_handlers(services)),
        url(net::Url{{is_wildcard(options.listen) ? "127.0.0.1" : options.listen.host, http.port()}}.text()) {}

  server::DataFolder folder;
  server::Services services;
  net::HttpServer http;
  std::string url;
};

Coordinator::Coordinator(net::Loop& loop, const CoordinatorOptions& options) {
  check_options(options);
  parts_ = std::make_unique<Parts>(loop, options);
  // Each worker and each waiting client takes a descriptor.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 1 << 16));
  setrlimit(RLIMIT_NOFILE, &files);
  server::publish_file(options.data / "url", parts_->url + '\n', 0644);
  log::info("coordinator {} listens on {}, with its data in {}", version(),
            net::Address{options.listen.host, parts_->http.port()}.text(), options.data.string());
}

Coordinator::~Coordinator() = default;

std::string Coordinator::url() const { return parts_->url; }

}  // namespace dorami
