#include "tests/unit/net/fixture.hpp"

#include <fcntl.h>
#include <openssl/ssl.h>

#include <cstdio>

#include "common/net/openssl.hpp"
#include "common/net/socket.hpp"

namespace dorami::net::test {
namespace {

Response refuse(const Error& error) {
  return {status_of(error.fault()), {}, std::string(R"({"detail": ")") + error.what() + "\"}"};
}

}  // namespace

const Cluster& cluster() {
  static const Cluster made;
  return made;
}

Served::Served(Handle handle, const ServerCertificates& certificates, std::uint16_t port)
    : server_(loop, {"127.0.0.1", port}, certificates,
              {[this](const Request& request) {
                 ++requests;
                 if (request.query.contains("stranger")) throw Error(Fault::unauthenticated, "who are you?");
                 return 1 * MiB;
               },
               std::move(handle), refuse}),
      port_(server_.port()),
      thread_([this] { loop.run(); }) {}

Served::~Served() {
  loop.stop();
  thread_.join();
}

void Served::run(const std::function<void()>& work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(work);
  auto done = task->get_future();
  loop.post([task] { (*task)(); });
  done.get();
}

void describe_request(const std::shared_ptr<Exchange>& exchange) {
  const Request& request = exchange->request();
  std::string text = request.method + " ";
  for (const auto& segment : request.path) text.append("/").append(segment);
  for (const auto& [name, value] : request.query) text.append(" ").append(name).append("=").append(value);
  exchange->respond({.body = text + " " + request.body});
}

RawClient::RawClient(const Address& address, const KeyPair* authority, const std::string& name)
    : tls_(nullptr, SSL_free) {
  const Endpoint endpoint = known_endpoints(address).at(0);
  socket_ = open_socket(endpoint);
  fcntl(socket_.get(), F_SETFL, 0);
  const timeval patience{.tv_sec = 60};
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  if (connect(socket_.get(), endpoint.raw(), endpoint.size) != 0) throw system_error("can't connect");
  if (authority == nullptr) return;

  const Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), read_certificates(authority->certificate, "CA")[0].get());
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.get()), X509_V_FLAG_X509_STRICT);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  tls_.reset(SSL_new(context.get()));
  require(SSL_set1_host(tls_.get(), name.c_str()) == 1 && SSL_set_fd(tls_.get(), socket_.get()) == 1 &&
          SSL_connect(tls_.get()) == 1);
}

void RawClient::send(std::string_view bytes) {
  if (!tls_) return write_all(socket_.get(), bytes, "the socket");
  require(SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) > 0);
}

std::string RawClient::read_until(std::string_view end) {
  std::string bytes;
  for (char byte = 0; !bytes.ends_with(end); bytes += byte) {
    if ((tls_ ? SSL_read(tls_.get(), &byte, 1) : recv(socket_.get(), &byte, 1, 0)) != 1) break;
  }
  return bytes;
}

void run_to_stop(Loop& loop) {
  Timer patience(loop, [] { throw std::runtime_error("nothing stopped the loop"); });
  patience.set(now() + 60s);
  loop.run();
}

bool says(const std::optional<Error>& error, Fault fault, std::string_view words) {
  if (error && error->fault() == fault && holds(error->what(), words)) return true;
  std::printf("fault %d: %s\n", error ? static_cast<int>(error->fault()) : -1, error ? error->what() : "no error");
  return false;
}

std::optional<Error> error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

}  // namespace dorami::net::test
