#include <fmt/core.h>

#include "common/digest.hpp"
#include "coordinator/server/services.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/job_json.hpp"
#include "serialization/json.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {
namespace {

/// A larger body is parsed off the event loop.
constexpr std::size_t small_body = 64 * KiB;
/// Beyond any real input list or bundle, and too small for a sum to wrap.
constexpr std::uint64_t last_position = std::uint64_t{1} << 50;

struct Order {
  Submission submission;
  std::string idempotency_key;
  std::string body_sha256;
  bool wait = false;
};

void answer_submit(Services& services, const Call& call, JobId job, bool wait) {
  if (!wait) return call.respond(json_response(to_json(Created{job}), 201));
  services.watchers.watch(call, job, std::nullopt, [&services, job](const Call& waiting, bool) {
    if (!has_ended(read_summary(services.store.reader(), job).state)) return false;
    ResultPage page = services.history.results(job, {});
    // One object, with the fields of both.
    std::string json = to_json(page.job);
    json.back() = ',';
    json.append(to_json(FirstResults{std::move(page.items), std::move(page.next)}), 1);
    waiting.respond(json_response(std::move(json)));
    return true;
  });
}

void require_upload(Reader& reader, JobId id) {
  const auto draft = read_record<stored::Draft>(reader, keys::draft(id));
  if (draft && draft->expires_at > net::wall_now()) return;
  throw Error(Fault::not_found,
              fmt::format("there is no upload {}: it has expired, or a job has taken it", to_string(id)), "upload");
}

void place(Services& services, const Call& call, const std::shared_ptr<Order>& order) {
  Engine& engine = services.engine;
  Reader& reader = services.store.reader();
  Submission& submission = order->submission;
  const std::string receipt_key = keys::receipt(order->idempotency_key);
  const bool has_key = !order->idempotency_key.empty();
  if ((has_key && engine.is_pending(receipt_key)) ||
      (submission.upload && engine.is_pending(keys::job(*submission.upload)))) {
    return engine.after_commit(call.then([&services, order](const Call& again) { place(services, again, order); }));
  }
  if (const auto receipt = has_key ? read_record<stored::Receipt>(reader, receipt_key) : std::nullopt) {
    if (receipt->body_sha256 != order->body_sha256) {
      throw Error(Fault::conflict,
                  fmt::format("this Idempotency-Key made job {}, from another body", to_string(receipt->job)),
                  "Idempotency-Key");
    }
    return answer_submit(services, call, receipt->job, order->wait);
  }

  engine.require_room();
  const JobId job = submission.upload ? *submission.upload : engine.core().new_job_id();
  stored::Definition definition{std::move(submission.spec)};
  const std::uint64_t listed = submission.inputs.empty() ? 0 : definition.spec.input_count();
  Batch batch;
  write_inputs(batch, job, 0, submission.inputs);
  if (listed > 0) definition.input_bytes = submission.inputs.size() / listed;
  if (submission.upload) {
    require_upload(reader, job);
    check_upload(reader, job, definition.spec.input_count() - listed, definition.spec.bundle_size());
    if (listed == 0) definition.input_bytes = typical_input_size(reader, job);
    batch.emplace_back(Erase{keys::only(keys::draft(job))});
  }
  if (auto error = engine.core().submit(job, std::move(definition), order->idempotency_key)) throw Error(*error);
  engine.write(std::move(batch), keys::job(job));
  if (has_key) engine.write({Put{receipt_key, encode(stored::Receipt{job, order->body_sha256})}}, receipt_key);
  engine.after_commit(
      call.then([&services, job, wait = order->wait](const Call& done) { answer_submit(services, done, job, wait); }));
}

using WritePart = void (*)(Batch&, JobId, std::uint64_t, std::string_view);

void upload_part(Services& services, const Call& call, WritePart write_part) {
  Engine& engine = services.engine;
  const JobId id = call.id();
  const auto position = parse_integer<std::uint64_t>(call.segment(4));
  if (!position || *position > last_position) {
    throw Error(Fault::bad_input, fmt::format("{} is not a position in an upload", call.segment(4)));
  }
  if (engine.is_pending(keys::job(id))) {
    return engine.after_commit(
        call.then([&services, write_part](const Call& again) { upload_part(services, again, write_part); }));
  }
  engine.require_room();
  require_upload(services.store.reader(), id);
  Batch batch;
  write_part(batch, id, *position, call.request().body);
  engine.write(std::move(batch), keys::job(id));
  engine.after_commit(call.then([](const Call& done) { done.respond({204}); }));
}

}  // namespace

void submit_job(Services& services, const Call& call) {
  const auto order = std::make_shared<Order>();
  order->wait = call.flag("wait");
  net::Request& request = call.request();
  if (const auto key = request.headers.find("idempotency-key"); key != request.headers.end()) {
    order->idempotency_key = key->second;
    if (key->second.empty() || key->second.size() > limits::name) {
      throw Error(Fault::bad_input, fmt::format("an Idempotency-Key has 1 to {} bytes", limits::name),
                  "Idempotency-Key");
    }
  }
  const bool is_small = request.body.size() <= small_body;
  auto parse = [order, body = std::move(request.body)] {
    order->submission = parse_submission(body);
    if (!order->idempotency_key.empty()) order->body_sha256 = sha256_hex(body);
  };
  if (!is_small) {
    return services.parser.run(std::move(parse),
                               call.then([&services, order](const Call& parsed) { place(services, parsed, order); }));
  }
  parse();
  place(services, call, order);
}

void start_upload(Services& services, const Call& call) {
  Engine& engine = services.engine;
  engine.require_room();
  const JobId id = engine.core().new_job_id();
  engine.write({Put{keys::draft(id), encode(stored::Draft{net::wall_now() + upload_lifetime})}}, keys::job(id));
  engine.after_commit(call.then([id](const Call& done) { done.respond(json_response(to_json(Created{id}), 201)); }));
}

void upload_inputs(Services& services, const Call& call) { upload_part(services, call, write_inputs); }

void upload_files(Services& services, const Call& call) { upload_part(services, call, write_bundle); }

}  // namespace dorami::server
