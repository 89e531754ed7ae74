#include <fmt/core.h>

#include "common/cron.hpp"
#include "common/digest.hpp"
#include "coordinator/server/services.hpp"
#include "coordinator/server/trace_context.hpp"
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
  Idempotency idempotency;
  bool wait = false;
  /// The name in the path of a PUT.
  std::optional<std::string> schedule_name;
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

void require_no_uploaded_files(Reader& reader, JobId upload) {
  bool has_files = false;
  reader.scan_keys(keys::under(keys::bundle(upload)), [&](std::string_view) {
    has_files = true;
    return false;
  });
  if (!has_files) return;
  throw Error(Fault::bad_input,
              fmt::format("files_base64: upload {} holds files too; send them all in one way", to_string(upload)),
              "files_base64");
}

/// A job's id and definition, with the writes that give it its inputs, its files and its upload.
struct Contents {
  JobId job{};
  stored::Definition definition;
  Batch batch;
};

Contents take_contents(Services& services, Submission& submission) {
  Reader& reader = services.store.reader();
  services.engine.require_room();
  const JobId job = submission.upload ? *submission.upload : services.engine.core().new_job_id();
  stored::Definition definition{std::move(submission.spec)};
  const std::uint64_t listed = submission.inputs.empty() ? 0 : definition.spec.input_count();
  Batch batch;
  write_inputs(batch, job, 0, submission.inputs);
  write_bundle(batch, job, 0, submission.bundle);
  if (listed > 0) definition.input_bytes = submission.inputs.size() / listed;
  if (submission.upload) {
    require_upload(reader, job);
    if (!submission.bundle.empty()) require_no_uploaded_files(reader, job);
    check_upload(reader, job, definition.spec.input_count() - listed,
                 definition.spec.bundle_size() - submission.bundle.size());
    if (listed == 0) definition.input_bytes = typical_input_size(reader, job);
    batch.emplace_back(Erase{keys::only(keys::draft(job))});
  }
  return {job, std::move(definition), std::move(batch)};
}

void place_job(Services& services, const Call& call, Order& order) {
  if (const auto earlier = order.idempotency.earlier_job(services.store.reader())) {
    return answer_submit(services, call, *earlier, order.wait);
  }
  Contents contents = take_contents(services, order.submission);
  pass_trace_context(call.request().headers, contents.definition.spec);
  fill_dates(contents.definition.spec, date_in("UTC", net::wall_now()));
  order.idempotency.submit(services.engine, contents.job, std::move(contents.definition));
  services.engine.write(std::move(contents.batch), keys::job(contents.job));
  services.engine.after_commit(call.then([&services, job = contents.job, wait = order.wait](const Call& done) {
    answer_submit(services, done, job, wait);
  }));
}

void place_schedule(Services& services, const Call& call, Order& order) {
  const std::string name = order.submission.spec.name;
  if (!order.submission.schedule) throw Error(Fault::bad_input, "schedule: is needed by this route", "schedule");
  if (order.schedule_name.value_or(name) != name) {
    throw Error(Fault::bad_input, fmt::format("name: is {}, and the path says {}", name, *order.schedule_name), "name");
  }
  if (order.wait) throw Error(Fault::bad_input, "a job with a schedule never ends, so it can't be waited for", "wait");
  // The same request again changes nothing. Its upload would be gone by now.
  const stored::Schedule* present = services.scheduler.find(name);
  if (present == nullptr || present->body_sha256 != order.idempotency.body_sha256) {
    services.scheduler.require_room_for(name);
    Contents model = take_contents(services, order.submission);
    model.batch.emplace_back(Put{keys::definition(model.job), encode(model.definition)});
    services.engine.write(std::move(model.batch), keys::job(model.job));
    services.scheduler.put({name, *order.submission.schedule, model.job, order.idempotency.body_sha256});
  }
  services.engine.after_commit(call.then([&services, name](const Call& done) {
    services.janitor.wake();
    answer_with_schedule(services, done, name);
  }));
}

void place(Services& services, const Call& call, const std::shared_ptr<Order>& order) {
  Engine& engine = services.engine;
  const Submission& submission = order->submission;
  if (order->idempotency.is_pending(engine) ||
      (submission.upload && engine.is_pending(keys::job(*submission.upload)))) {
    return engine.after_commit(call.then([&services, order](const Call& again) { place(services, again, order); }));
  }
  if (submission.schedule || order->schedule_name) return place_schedule(services, call, *order);
  place_job(services, call, *order);
}

void parse_and_place(Services& services, const Call& call, Order asked) {
  const auto order = std::make_shared<Order>(std::move(asked));
  const bool is_small = call.request().body.size() <= small_body;
  auto parse = [order, body = std::move(call.request().body)] {
    order->submission = parse_submission(body);
    if (!order->idempotency.key.empty() || order->submission.schedule)
      order->idempotency.body_sha256 = sha256_hex(body);
  };
  if (!is_small) {
    return services.parser.run(std::move(parse),
                               call.then([&services, order](const Call& parsed) { place(services, parsed, order); }));
  }
  parse();
  place(services, call, order);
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
  parse_and_place(services, call, {.idempotency = {idempotency_key_of(call)}, .wait = call.flag("wait")});
}

void put_schedule(Services& services, const Call& call) {
  parse_and_place(services, call, {.schedule_name = call.segment(2)});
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
