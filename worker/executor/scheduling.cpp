#include <algorithm>
#include <limits>

#include "worker/executor/executor.hpp"

namespace dorami::exec {
namespace {

bool same_file(const FileSpec& one, const FileSpec& other) {
  return one.path == other.path && one.sha256 == other.sha256 && one.executable == other.executable;
}

bool well_formed(const wire::Assign& assign, const StepSpec& step) {
  return assign.count >= 1 && assign.count <= limits::attempts_per_worker &&
         number(assign.fence) < std::numeric_limits<std::uint64_t>::max() - assign.count &&
         (!step.inputs || assign.inputs.size() == assign.count) && (!assign.checkpoint || assign.count == 1);
}

}  // namespace

void Executor::add_job(wire::JobOrder order) {
  if (const auto known = jobs_.find(order.job); known != jobs_.end()) {
    if (std::ranges::equal(known->second.files, order.files, same_file)) return;
    // A coordinator that was restored from a backup may give an id to a second job.
    forget(order.job);
  }
  Job& job = jobs_[order.job];
  job.files = std::move(order.files);
  open_folder(order.job, job);
}

void Executor::add_step(wire::StepOrder order, TimePoint now) {
  const auto job = jobs_.find(order.job);
  if (job == jobs_.end()) return hang_up("the coordinator sent a step of an unknown job", now);
  auto& step = job->second.steps[order.step];
  step = std::make_shared<const wire::StepOrder>(std::move(order));
}

void Executor::assign(wire::Assign assign, TimePoint now) {
  const auto entry = jobs_.find(assign.first.job);
  if (entry == jobs_.end() || !entry->second.steps.contains(assign.first.step)) {
    return hang_up("the coordinator assigned a task of an unknown step", now);
  }
  Job& job = entry->second;
  const auto& order = job.steps.at(assign.first.step);
  if (!well_formed(assign, order->spec) || queue_.overlaps(assign.fence, assign.count)) {
    return hang_up("the coordinator assigned a malformed run of tasks", now);
  }
  if (drain_ || queue_.size() + assign.count > limits::attempts_per_worker) {
    for (std::uint32_t i = 0; i < assign.count; ++i) returned_.push_back(assign.fence + i);
    return;
  }
  if (!job.folder) open_folder(entry->first, job);
  queue_.add(std::move(assign), order, now);
}

void Executor::drop(const std::vector<Fence>& fences, TimePoint now) {
  for (const Fence fence : fences) {
    if (queue_.remove(fence)) returned_.push_back(fence);
    attempts_.drop(fence, now);
  }
}

void Executor::forget(JobId id) {
  const auto job = jobs_.find(id);
  if (job == jobs_.end()) return;
  for (const Assignment& waiting : queue_.remove_job(id)) returned_.push_back(waiting.fence);
  downloads_.remove(id);
  if (job->second.folder) release(*job->second.folder);
  jobs_.erase(job);
}

void Executor::acknowledge(std::uint64_t serial, TimePoint now) {
  for (const auto& [id, fence] : attempts_.acknowledge(serial, now)) {
    const auto job = jobs_.find(id);
    if (job != jobs_.end() && job->second.failures.erase(fence) > 0) update_hold(id, job->second);
  }
}

void Executor::start_tasks(TimePoint now) {
  while (slots_.size() < self_.slots && !attempts_.congested()) {
    std::optional<Assignment> next = queue_.pop(free_);
    if (!next) return;
    if (attempts_.contains(next->fence)) {
      returned_.push_back(next->fence);
      continue;
    }
    const FolderId folder = *jobs_.at(next->task.job).folder;
    const StepSpec& step = next->order->spec;
    ++folders_.at(folder).users;
    for (const auto& [name, amount] : step.resources) free_[name] -= amount;
    slots_.emplace(next->fence, Slot{next->order, folder, now});
    effects_.actions.emplace_back(
        Start{next->fence, next->task, next->attempt, {next->order, &step}, std::move(next->input), folder});
    attempts_.begin(std::move(*next), now);
  }
}

void Executor::end(Ended ended, TimePoint now) {
  const auto entry = slots_.extract(ended.fence);
  if (!entry) return;
  const Slot& slot = entry.mapped();
  for (const auto& [name, amount] : slot.order->spec.resources) free_[name] += amount;
  const Duration took = now - slot.since;
  typical_duration_ = typical_duration_ ? *typical_duration_ + (took - *typical_duration_) / 8 : took;

  const bool success = attempts_.end(ended.fence, std::move(ended.exit), now);
  if (!success && slot.order->may_give_up) {
    if (const auto id = owner(slot.folder)) {
      Job& job = jobs_.at(*id);
      job.failures.insert(ended.fence);
      update_hold(*id, job);
    }
  }
  release(slot.folder);
}

void Executor::update_hold(JobId id, const Job& job) {
  queue_.set_held(id, !job.folder_ready || !job.failures.empty());
}

void Executor::open_folder(JobId id, Job& job) {
  job.folder = FolderId{++folders_made_};
  folders_.emplace(*job.folder, Folder{id});
  update_hold(id, job);
  effects_.actions.emplace_back(OpenFolder{*job.folder, id, job.files});
}

std::optional<JobId> Executor::owner(FolderId folder) const {
  const auto entry = folders_.find(folder);
  if (entry == folders_.end()) return std::nullopt;
  const auto job = jobs_.find(entry->second.job);
  return job != jobs_.end() && job->second.folder == folder ? std::optional(job->first) : std::nullopt;
}

void Executor::folder_ready(FolderId folder) {
  const auto id = owner(folder);
  if (!id) return;
  Job& job = jobs_.at(*id);
  job.folder_ready = true;
  update_hold(*id, job);
}

void Executor::folder_failed(const FolderFailed& failure, TimePoint now) {
  const auto id = owner(failure.folder);
  if (!id) return;
  for (Assignment& waiting : queue_.remove_job(*id)) {
    const Fence fence = waiting.fence;
    if (attempts_.contains(fence)) continue;
    attempts_.begin(std::move(waiting), now);
    attempts_.end(fence, failure.exit, now);
  }
  downloads_.remove(*id);
  release(failure.folder);
  Job& job = jobs_.at(*id);
  job.folder.reset();
  job.folder_ready = false;
}

void Executor::release(FolderId folder) {
  if (--folders_.at(folder).users > 0) return;
  folders_.erase(folder);
  effects_.actions.emplace_back(RemoveFolder{folder});
}

}  // namespace dorami::exec
