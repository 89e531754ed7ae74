#include "coordinator/server/receipts.hpp"

#include <fmt/core.h>

#include "coordinator/store/recovery.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {

bool Idempotency::is_pending(const Engine& engine) const {
  return !key.empty() && engine.is_pending(keys::receipt(key));
}

std::optional<JobId> Idempotency::earlier_job(Reader& reader) const {
  const auto receipt = key.empty() ? std::nullopt : read_record<stored::Receipt>(reader, keys::receipt(key));
  if (!receipt) return std::nullopt;
  if (receipt->body_sha256 == body_sha256) return receipt->job;
  throw Error(Fault::conflict,
              fmt::format("this Idempotency-Key made job {}, from another body", to_string(receipt->job)),
              "Idempotency-Key");
}

void Idempotency::submit(Engine& engine, JobId job, stored::Definition definition) const {
  if (auto error = engine.core().submit(job, std::move(definition), key)) throw Error(*error);
  if (key.empty()) return;
  engine.write({Put{keys::receipt(key), encode(stored::Receipt{job, body_sha256})}}, keys::receipt(key));
}

std::string idempotency_key_of(const Call& call) {
  const net::Headers& headers = call.request().headers;
  const auto key = headers.find("idempotency-key");
  if (key == headers.end()) return {};
  if (!key->second.empty() && key->second.size() <= limits::name) return key->second;
  throw Error(Fault::bad_input, fmt::format("an Idempotency-Key has 1 to {} bytes", limits::name), "Idempotency-Key");
}

}  // namespace dorami::server
