#include <fmt/core.h>

#include "coordinator/server/page_form.hpp"
#include "coordinator/server/services.hpp"
#include "coordinator/store/recovery.hpp"
#include "coordinator/store/removal.hpp"
#include "serialization/json.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {
namespace {

constexpr std::uint64_t stream_chunk = 256 * KiB;

void add_live_counts(Services& services, JobStatus& status) {
  if (const core::Core* core = services.engine.view()) core->add_live_counts(status);
}

JobStatus read_status(Services& services, JobId job) {
  JobStatus status = status_of(read_summary(services.store.reader(), job));
  add_live_counts(services, status);
  return status;
}

/// Answers with the first page that has an item, or is the last. `read` takes a cursor, and the form of successes.
template <class Page, class Read>
void watch_pages(Services& services, const Call& call, Page (*as_plain)(PackedPage), Read read) {
  auto look = [&services, as_plain, form = PageForm(call), read = std::move(read), cursor = call.text("after")](
                  const Call& waiting, bool out_of_time) mutable {
    // A page may pass over much and find nothing. After a few of those the peer is told how far it has got.
    for (int pages = 1;; ++pages) {
      PackedPage page = read(cursor, form.successes());
      if (page.items.empty() && page.next && !out_of_time && pages < 4) {
        if (std::exchange(cursor, *page.next) == *page.next) return false;
        continue;
      }
      add_live_counts(services, page.job);
      waiting.respond(form.response(std::move(page), as_plain));
      return true;
    }
  };
  services.watchers.watch(call, call.id(), call.duration("wait").value_or(Duration{}), std::move(look));
}

/// Tells the core, and answers with the status once that is durable.
void steer(Services& services, const Call& call, const std::function<void(core::Core&, JobId)>& order) {
  const JobId job = call.id();
  order(services.engine.core(), job);
  services.engine.after_commit(call.then(
      [&services, job](const Call& done) { done.respond(json_response(to_json(read_status(services, job)))); }));
}

/// Runs `act` once the store is up to date on whether the job exists and has ended. `act` learns if it still runs.
void when_settled(Services& services, const Call& call, void (*act)(Services&, const Call&, bool is_live)) {
  services.engine.after_commit(call.then([&services, act](const Call& again) {
    const JobId job = again.id();
    const bool is_held = services.engine.core().holds(job);
    if (services.engine.is_pending(keys::job(job)) ||
        (is_held && has_ended(read_summary(services.store.reader(), job).state))) {
      return when_settled(services, again, act);
    }
    act(services, again, is_held);
  }));
}

}  // namespace

void list_jobs(Services& services, const Call& call) {
  const std::string cursor = call.text("after");
  const std::optional<JobId> after = parse_job_id(cursor);
  if (!cursor.empty() && !after) throw Error(Fault::bad_input, "after is not a cursor of this list", "after");
  JobList list = services.history.list(after, call.page_size());
  for (JobStatus& status : list.items) add_live_counts(services, status);
  call.respond(json_response(to_json(list)));
}

void get_job(Services& services, const Call& call) {
  const JobId job = call.id();
  services.watchers.watch(call, job, call.duration("wait").value_or(Duration{}),
                          [&services, job](const Call& waiting, bool out_of_time) {
                            JobStatus status = read_status(services, job);
                            if (!has_ended(status.state) && !out_of_time) return false;
                            if (const core::Core* core = services.engine.view()) core->add_active_tasks(status);
                            waiting.respond(json_response(to_json(status)));
                            return true;
                          });
}

void get_results(Services& services, const Call& call) {
  ResultQuery query{.limit = call.page_size(), .in_order = call.duration("wait").has_value()};
  // A packed page is bounded by what it costs alone.
  if (call.flag("packed") && !call.number("limit")) query.limit = UINT64_MAX;
  query.states = call.choices<TaskState>("state").value_or(
      std::set{TaskState::succeeded, TaskState::failed, TaskState::cancelled, TaskState::skipped});
  if (query.states.contains(TaskState::waiting) || query.states.contains(TaskState::running)) {
    throw Error(Fault::bad_input, "a task that is waiting or running has no result to list", "state");
  }
  watch_pages(services, call, as_results,
              [&services, job = call.id(), query](const std::string& cursor, Successes successes) {
                ResultQuery from_cursor = query;
                from_cursor.from = cursor;
                return services.history.results(job, from_cursor, successes);
              });
}

void get_feed(Services& services, const Call& call) {
  watch_pages(services, call, as_feed,
              [&services, job = call.id(), streams = call.choices<Stream>("streams").value_or(std::set<Stream>{}),
               task = call.text("task")](const std::string& cursor, Successes successes) {
                return services.history.feed(job, {cursor, streams, task}, successes);
              });
}

void get_stream(Services& services, const Call& call) {
  Stream which{};
  boost::describe::enum_from_string(call.segment(6).c_str(), which);
  StoredStream stream = services.history.stream(call.id(), call.segment(4) + '/' + call.segment(5), which);
  net::Response response = bytes_response({});
  response.more = [&reader = services.store.reader(), stream = std::move(stream),
                   offset = call.number("offset").value_or(0)]() mutable {
    std::string bytes = read_content(reader, stream.task, stream.stream, stream.content, offset, stream_chunk);
    offset += bytes.size();
    return bytes;
  };
  call.respond(std::move(response));
}

void change_job(Services& services, const Call& call) {
  const JobChange change = parse_job_change(call.request().body);
  steer(services, call, [&](core::Core& core, JobId job) { core.change(job, change); });
}

void cancel_job(Services& services, const Call& call) { steer(services, call, &core::Core::cancel); }

void pause_job(Services& services, const Call& call) { steer(services, call, &core::Core::pause); }

void resume_job(Services& services, const Call& call) { steer(services, call, &core::Core::resume); }

void retry_job(Services& services, const Call& call) {
  when_settled(services, call, [](Services& settled, const Call& retry, bool is_live) {
    Reader& reader = settled.store.reader();
    if (is_live && read_summary(reader, retry.id()).failed > 0) {
      throw Error(Fault::conflict,
                  fmt::format("job {} has not ended: wait for it or cancel it, and then retry", retry.segment(2)));
    }
    settled.engine.require_room();
    steer(settled, retry, [&](core::Core& core, JobId job) {
      if (is_live) return;
      if (auto error = core.retry(read_job(reader, job))) throw Error(*error);
    });
  });
}

void delete_job(Services& services, const Call& call) {
  when_settled(services, call, [](Services& settled, const Call& removal, bool is_live) {
    if (is_live) throw Error(Fault::conflict, fmt::format("job {} has not ended: cancel it first", removal.segment(2)));
    Batch batch;
    remove_job(batch, read_summary(settled.store.reader(), removal.id()));
    settled.engine.write(std::move(batch), keys::job(removal.id()));
    settled.engine.after_commit(removal.then([&settled](const Call& done) {
      settled.janitor.wake();
      done.respond({204});
    }));
  });
}

}  // namespace dorami::server
