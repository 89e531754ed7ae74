#pragma once
#include <map>
#include <memory>
#include <string>

#include "common/net/loop.hpp"
#include "worker/tasks/emit.hpp"

namespace dorami {

/// Times TCP connects, and emits a wire::Probed for each target. It sends nothing over them.
class Prober {
 public:
  Prober(net::Loop& loop, tasks::Emit emit);
  ~Prober();

  /// One answer serves all who ask for a target while it is being probed.
  void probe(const std::string& target);

 private:
  class Measurement;

  net::Loop& loop_;
  tasks::Emit emit_;
  std::map<std::string, std::unique_ptr<Measurement>> under_way_;
};

}  // namespace dorami
