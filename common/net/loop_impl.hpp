#pragma once
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <deque>
#include <memory>
#include <vector>

#include "common/net/loop.hpp"

/// For the few sources of this folder that use Asio.
namespace dorami::net {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;

class SignalWatch;

struct Loop::Impl {
  /// The hint of one thread lets Asio queue a handler's follow-ups with no lock and no wake-up.
  asio::io_context io{1};
  asio::executor_work_guard<Executor> until_stopped{io.get_executor()};
  std::vector<std::shared_ptr<SignalWatch>> signals;
  /// Accepted TLS connections that wait for their turn to shake hands.
  std::deque<std::function<void()>> handshakes;
};

}  // namespace dorami::net
