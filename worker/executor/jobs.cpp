#include <algorithm>
#include <limits>

#include "worker/executor/executor.hpp"

namespace dorami::exec {
namespace {

/// Equal for lists of the same files.
std::string contents_of(const std::vector<FileSpec>& files) {
  std::string contents;
  for (const FileSpec& file : files) {
    contents.append(file.path).append(1, '\0').append(file.sha256).append(file.executable ? "+" : "-");
  }
  return contents;
}

bool well_formed(const wire::Assign& assign, const StepSpec& step) {
  return assign.count >= 1 && assign.count <= limits::attempts_per_worker &&
         number(assign.fence) < std::numeric_limits<std::uint64_t>::max() - assign.count &&
         (!step.inputs || assign.inputs.size() == assign.count) &&
         (assign.count == 1 || (!assign.checkpoint && !assign.key));
}

}  // namespace

void Executor::add_job(wire::JobOrder order, TimePoint now) {
  if (const auto known = jobs_.find(order.job); known != jobs_.end()) {
    if (contents_of(known->second.files) == contents_of(order.files)) return;
    // A coordinator that was restored from a backup may give an id to a second job.
    forget(order.job, now);
  }
  jobs_[order.job].files = std::move(order.files);
}

void Executor::add_step(wire::StepOrder order, TimePoint now) {
  const auto entry = jobs_.find(order.job);
  if (entry == jobs_.end()) return hang_up("the coordinator sent a step of an unknown job", now);
  Job& job = entry->second;
  std::shared_ptr<Step>& step = job.steps[order.step];
  if (!step) step = std::make_shared<Step>();
  step->shares_folder = shares_folder_ && shares_folder_(order.spec);
  step->order = std::make_shared<const wire::StepOrder>(std::move(order));
  step->concurrency = 1;
  for (const Slot* slot : std::vector(step->roomy)) set_room({slot->id, slot->at_once, slot->ahead});
  job.workplace(*step).wanted = true;
  provide_folders(entry->first, job);
}

void Executor::assign(wire::Assign assign, TimePoint now) {
  if (!accepts_epoch(assign.fence, now)) return hang_up("this worker has served a newer coordinator", now);
  const auto entry = jobs_.find(assign.first.job);
  if (entry == jobs_.end() || !entry->second.steps.contains(assign.first.step)) {
    return hang_up("the coordinator assigned a task of an unknown step", now);
  }
  Job& job = entry->second;
  const Step& step = *job.steps.at(assign.first.step);
  if (!well_formed(assign, step.order->spec) || queue_.overlaps(assign.fence, assign.count) ||
      attempts_.overlaps(assign.fence, assign.count)) {
    return hang_up("the coordinator assigned a malformed run of tasks", now);
  }
  if (drain_ || queue_.size() + assign.count > limits::attempts_per_worker) {
    for (std::uint32_t i = 0; i < assign.count; ++i) returned_.push_back(assign.fence + i);
    return;
  }
  if (!std::exchange(job.workplace(step).wanted, true)) provide_folders(entry->first, job);
  effects_.changes.push_back(
      {Stage::waiting, now, assign.fence, assign.first, assign.attempt, step.order, assign.count});
  queue_.add(std::move(assign), step.order, now);
}

void Executor::give_back(const Assignment& waiting, TimePoint now) {
  returned_.push_back(waiting.fence);
  effects_.changes.push_back({Stage::returned, now, waiting.fence, waiting.task, waiting.run->attempt, waiting.order});
}

void Executor::give_back_all(TimePoint now) {
  for (const Assignment& waiting : queue_.clear()) give_back(waiting, now);
  for (Slot* slot : roomy_) recall_ahead(*slot);
  prune_again(now);
}

void Executor::recall(const std::vector<Fence>& fences, TimePoint now) {
  for (const Fence fence : fences) {
    if (const auto waiting = queue_.remove(fence)) {
      give_back(*waiting, now);
    } else if (const auto* attempt = attempts_.find(fence); slot_of(attempt) != nullptr && attempt->is_waiting()) {
      effects_.actions.emplace_back(Recall{fence});
    }
  }
}

void Executor::drop(const std::vector<Fence>& fences, TimePoint now) {
  for (const Fence fence : fences) {
    if (const auto waiting = queue_.remove(fence)) give_back(*waiting, now);
    attempts_.drop(fence, now);
  }
  prune_again(now);
}

void Executor::forget(JobId id, TimePoint now) {
  const auto entry = jobs_.extract(id);
  if (!entry) return;
  const Job& job = entry.mapped();
  for (const Assignment& waiting : queue_.remove_job(id)) give_back(waiting, now);
  downloads_.remove(id);
  for (const auto& [index, step] : job.steps) step->forgotten = true;
  for (const Workplace* workplace : {&job.own, &job.shared}) {
    if (workplace->folder) release(*workplace->folder);
  }
}

void Executor::acknowledge(std::uint64_t serial, TimePoint now) {
  for (const auto& [id, fence] : attempts_.acknowledge(serial, now)) {
    const auto job = jobs_.find(id);
    if (job != jobs_.end() && job->second.failures.erase(fence) > 0) update_hold(id, job->second);
  }
}

void Executor::update_hold(JobId id, const Job& job) { queue_.set_held(id, job.making || !job.failures.empty()); }

void Executor::provide_folders(JobId id, Job& job) {
  if (job.shared.wanted && !job.shared.folder) {
    if (const auto made = shared_folders_.find(contents_of(job.files)); made != shared_folders_.end()) {
      job.shared.folder = made->second;
      ++folders_.at(made->second).users;
    }
  }
  for (Workplace* workplace : {&job.own, &job.shared}) {
    if (job.making || !workplace->wanted || workplace->folder) continue;
    job.making = workplace->folder = FolderId{++folders_made_};
    folders_.emplace(*job.making, Folder{id});
    effects_.actions.emplace_back(OpenFolder{*job.making, id, job.files});
  }
  update_hold(id, job);
}

std::optional<JobId> Executor::owner(FolderId folder) const {
  const auto entry = folders_.find(folder);
  if (entry == folders_.end()) return std::nullopt;
  const auto job = jobs_.find(entry->second.job);
  return job != jobs_.end() && job->second.making == folder ? std::optional(job->first) : std::nullopt;
}

void Executor::folder_ready(FolderId folder) {
  const auto id = owner(folder);
  if (!id) return;
  Job& job = jobs_.at(*id);
  job.making.reset();
  if (job.shared.folder == folder) {
    if (const auto [entry, is_first] = shared_folders_.try_emplace(contents_of(job.files), folder); is_first) {
      folders_.at(folder).contents = entry->first;
    } else {
      job.shared.folder.reset();
      release(folder);
    }
  }
  provide_folders(*id, job);
}

void Executor::folder_failed(const FolderFailed& failure, TimePoint now) {
  const auto id = owner(failure.folder);
  if (!id) return;
  for (Assignment& waiting : queue_.remove_job(*id)) {
    Attempts::Attempt& attempt = attempts_.add(waiting, now);
    attempts_.begin(attempt, now);
    attempts_.end(attempt, failure.exit, now);
  }
  downloads_.remove(*id);
  release(failure.folder);
  Job& job = jobs_.at(*id);
  job.making.reset();
  for (Workplace* workplace : {&job.own, &job.shared}) {
    if (!workplace->folder || workplace->folder == failure.folder) *workplace = {};
  }
}

void Executor::release(FolderId folder) {
  const auto entry = folders_.find(folder);
  if (entry == folders_.end() || --entry->second.users > 0) return;
  if (entry->second.contents) shared_folders_.erase(*entry->second.contents);
  folders_.erase(entry);
  effects_.actions.emplace_back(RemoveFolder{folder});
}

}  // namespace dorami::exec
