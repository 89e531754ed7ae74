#pragma once
#include <optional>
#include <string>

#include "coordinator/server/call.hpp"
#include "coordinator/server/engine.hpp"

namespace dorami::server {

/// What makes a request that is sent twice give one job.
struct Idempotency {
  /// Empty if the request has none.
  std::string key;
  std::string body_sha256;

  /// Whether `earlier_job` has to wait for a commit.
  [[nodiscard]] bool is_pending(const Engine& engine) const;
  /// Throws an Error if the key came with another request.
  [[nodiscard]] std::optional<JobId> earlier_job(Reader& reader) const;
  /// Hands a job to the core, with its receipt in the same commit.
  void submit(Engine& engine, JobId job, stored::Definition definition) const;
};

std::string idempotency_key_of(const Call& call);

}  // namespace dorami::server
