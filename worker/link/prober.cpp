#include "worker/link/prober.hpp"

#include <cerrno>
#include <cstring>

#include "common/net/socket.hpp"

namespace dorami {
namespace {

constexpr int connects_per_probe = 3;
constexpr Duration time_to_probe = 2800ms;
/// So that an address that never answers leaves time for the host's next one.
constexpr Duration time_to_connect = 1200ms;
constexpr std::size_t probes_at_once = 64;

}  // namespace

class Prober::Measurement {
 public:
  /// `done` may destroy it.
  using Done = std::function<void(wire::Probed)>;

  Measurement(net::Loop& loop, std::string target, const net::Address& address, Done done)
      : loop_(loop),
        result_{.target = std::move(target), .error = "its name could not be looked up in time"},
        done_(std::move(done)),
        timer_(loop, [this] { socket_ ? failed("it did not answer in time") : finish(); }),
        lookup_(loop, address, [this](std::vector<net::Endpoint> endpoints, const std::string& failure) {
          endpoints_ = std::move(endpoints);
          result_.error = failure;
          connect_next();
        }) {
    timer_.set(deadline_);
  }

 private:
  void connect_next() {
    watch_.reset();
    if (endpoints_.empty() || connects_ == connects_per_probe || net::now() >= deadline_) return finish();
    const net::Endpoint& endpoint = endpoints_.front();
    socket_ = net::open_socket(endpoint);
    const TimePoint began = net::now();
    if (!socket_ || (connect(socket_.get(), endpoint.raw(), endpoint.size) != 0 && errno != EINPROGRESS)) {
      return failed(std::strerror(errno));
    }
    timer_.set(std::min(deadline_, began + time_to_connect));
    watch_.emplace(loop_, socket_.get(), [this, began] { connected(net::now() - began); });
  }

  void connected(Duration took) {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return failed(std::strerror(error));
    ++connects_;
    result_.took = std::min(took, result_.took.value_or(took));
    connect_next();
  }

  void failed(const char* why) {
    result_.error = why;
    endpoints_.erase(endpoints_.begin());
    connect_next();
  }

  void finish() {
    if (result_.took) result_.error.clear();
    std::exchange(done_, {})(std::move(result_));
  }

  net::Loop& loop_;
  wire::Probed result_;
  Done done_;
  TimePoint deadline_ = net::now() + time_to_probe;
  std::vector<net::Endpoint> endpoints_;
  int connects_ = 0;
  Fd socket_;
  std::optional<net::WriteWatch> watch_;
  net::Timer timer_;
  net::Lookup lookup_;
};

Prober::Prober(net::Loop& loop, tasks::Emit emit) : loop_(loop), emit_(std::move(emit)) {}
Prober::~Prober() = default;

void Prober::probe(const std::string& target) {
  if (under_way_.contains(target)) return;
  try {
    if (under_way_.size() >= probes_at_once) throw Error(Fault::unavailable, "the worker is probing too many targets");
    auto measurement =
        std::make_unique<Measurement>(loop_, target, net::parse_address(target), [this](wire::Probed result) {
          under_way_.erase(result.target);
          emit_(std::move(result));
        });
    under_way_.emplace(target, std::move(measurement));
  } catch (const Error& error) {
    emit_(wire::Probed{target, std::nullopt, error.what()});
  }
}

}  // namespace dorami
