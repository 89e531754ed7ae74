// One job: its progress, why it waits, its steps, timeline, failures and results.

import { Controls } from "./controls.js";
import { h, setTitle, show } from "./dom.js";
import { placementTable, reasonList } from "./explain.js";
import { brief, clock, counted, number, span } from "./format.js";
import { tookMs } from "./jobs.js";
import { FailurePanel, ResultPanel } from "./results.js";
import { StepPanel } from "./steps.js";
import { Timeline } from "./timeline.js";
import { TASK_STATES, badge, card, hasEnded, heading, jobPath, legend, meter, table, taskLink, taskMeter, taskName }
  from "./widgets.js";

const RATE_WINDOW_MS = 30_000;
const RUNNING_SHOWN = 10;

/** The time left, at the pace of the last half minute, or else of the job so far. */
class Forecast {
  #samples = [];

  describe(job, ageMs) {
    const { total, waiting, running } = job.tasks;
    const reported = job.active.reduce((sum, { progress }) =>
      sum + (progress?.total > 0 ? Math.min(1, progress.done / progress.total) : 0), 0);
    const now = { at: performance.now(), done: total - waiting - running + reported };
    this.#samples = this.#samples.filter((one) => one.at > now.at - RATE_WINDOW_MS && one.done <= now.done);
    this.#samples.push(now);
    if (job.state !== "running" || job.reason) return [];
    const first = this.#samples[0];
    const isRecent = now.at - first.at > 3000 && now.done - first.done >= Math.min(running, 4) && now.done > first.done;
    const perMs = isRecent ? (now.done - first.done) / (now.at - first.at) : now.done / ageMs;
    if (!(perMs > 0)) return [];
    const left = `about ${span(1000 * Math.ceil(((total - now.done) / perMs / 1000).toPrecision(2)))} left`;
    return perMs * 1000 >= 1 ? [`${brief(Math.round(perMs * 1000))} a second`, left] : [left];
  }
}

function progress(job, timing) {
  const { tasks } = job;
  const dropped =
    [["duplicates", "dropped by dedup"], ["capped", "dropped by a cap"]].filter(([name]) => tasks[name] > 0);
  const facts = [counted(tasks.total, "task"), ...dropped.map(([name, why]) => `${number(tasks[name])} ${why}`),
    job.limit && `at most ${number(job.limit)} at once`, ...timing];
  return [taskMeter(tasks),
    h("div.spread", null,
      legend(TASK_STATES.filter((state) => tasks[state] > 0).map((state) =>
        [state, `${number(tasks[state])} ${state}`])),
      h("span.muted", null, facts.filter(Boolean).join(" · "))),
    job.reason && h("p.notice", null, `${hasEnded(job) ? "It" : "Waiting:"} ${job.reason}`)];
}

function runningTable(job) {
  const share = ({ done, total }) =>
    h("span.row", null, meter([["running", Math.min(done, total)]], total, "progress"),
      `${brief(done)}/${brief(total)}`);
  const longest = job.active.toSorted((one, other) => other.running_ms - one.running_ms).slice(0, RUNNING_SHOWN);
  const columns = ["Task.name", "Worker.name", "Attempt.number.wide", "For.number", "Progress.gauge.wide"];
  const more = job.tasks.running - longest.length;
  return [heading("Running", more > 0 && h("span.muted", null, `and ${number(more)} more`)),
    table(columns, longest.map((task) =>
      [taskName(task), taskLink(job.id, task), task.worker, task.attempt, span(task.running_ms),
        task.progress && share(task.progress)]))];
}

export function jobView(session, id) {
  const title = h("div.title");
  const [summary, running, waiting] = ["Progress", "Running", "Why tasks wait"].map(card);
  const controls = new Controls(session);
  const results = new ResultPanel(session, id);
  const steps = new StepPanel(session, id, (step) => results.startAt(step));
  const timeline = new Timeline(session, id);
  const failures = new FailurePanel(session, id);
  const forecast = new Forecast();

  const explain = async (job) => {
    const answer = job.tasks.waiting > 0 && (await session.get(`${jobPath(id)}/explain`));
    if (!answer || answer.reasons.length === 0) return show(waiting);
    show(waiting, heading("Why tasks wait"), reasonList(answer),
      answer.placements.filter((one) => one.at === null).map((one) => placementTable(one, "details")));
  };
  const draw = (job) => {
    setTitle(job.name || job.id);
    show(title, h("h1", null, job.name || `Job ${job.id}`), badge(job.state),
      h("span.muted", null, h("code", null, job.id), ` · submitted ${clock(job.submitted_at)}`));
    controls.update(job);
    show(summary, progress(job, job.ended_at ? [`took ${span(tookMs(job))}`] : forecast.describe(job, timeline.ageMs)));
    show(running, job.active.length > 0 ? runningTable(job) : []);
  };
  session.poll(1000, async () => {
    const job = await session.get(jobPath(id));
    draw(job);
    const isFirst = timeline.ageMs === undefined;
    await Promise.all([explain(job), ...[steps, timeline, failures, results].map((panel) => panel.update(job))]);
    // A first forecast needs the job's age.
    if (isFirst) draw(job);
  });
  summary.classList.add("progress");
  return [h("div.spread", null, title, controls.node), summary, steps.node, timeline.node, failures.node,
    h("div.pair", null, running, waiting), results.node];
}
