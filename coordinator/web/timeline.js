// A job's latest attempts, by worker: where each one's time went.

import { stretchy } from "./charts.js";
import { h, show } from "./dom.js";
import { number, percent, roundUp, span, words } from "./format.js";
import { card, empty, hasEnded, heading, jobPath, legend, taskHref, taskLink, taskName } from "./widgets.js";

const ATTEMPTS_SHOWN = 400;
const PARTS = [["waiting", "waiting"], ["travel", "travel"], ["running", "running"], ["succeeded", "succeeded"],
  ["failed", "failed"], ["set_back", "to be tried again"], ["resumed", "resumed from a checkpoint"]];

const keyOf = (attempt) => `${taskName(attempt)}#${attempt.attempt}`;

/** Adds when each attempt began to wait, and when it reached its worker. The way out is taken to be as long as the way
 * back, and what is left until the start is a wait at the worker. */
function addPhases(attempts) {
  const ends = new Map(attempts.map((attempt) => [keyOf(attempt), attempt.ended_ms]));
  const wayBack = new Map();
  for (const attempt of attempts) {
    const ms = attempt.ended_ms - attempt.stopped_ms;
    if (ms > 0) wayBack.set(attempt.worker, Math.min(ms, wayBack.get(attempt.worker) ?? ms));
  }
  for (const attempt of attempts) {
    attempt.again_ms = ends.get(keyOf({ ...attempt, attempt: attempt.attempt - 1 }));
    attempt.from_ms = Math.min(attempt.again_ms ?? Infinity, attempt.sent_ms);
    attempt.arrived_ms = Math.min(attempt.started_ms, attempt.sent_ms + (wayBack.get(attempt.worker) ?? Infinity));
  }
}

/** Puts a worker's attempts in rows where none overlap, and returns how many rows that takes. */
function assignRows(attempts) {
  const ends = [];
  for (const attempt of attempts) {
    const free = ends.findIndex((end) => end <= attempt.from_ms);
    attempt.row = free < 0 ? ends.length : free;
    ends[attempt.row] = attempt.ended_ms;
  }
  return ends.length;
}

function describe(id, attempt) {
  const waited = attempt.sent_ms - (attempt.again_ms ?? 0) + attempt.started_ms - attempt.arrived_ms;
  const travel = attempt.arrived_ms - attempt.sent_ms + attempt.ended_ms - attempt.stopped_ms;
  return [taskLink(id, attempt), ` attempt ${attempt.attempt} on ${attempt.worker}`,
    attempt.resumed && ", resumed from a checkpoint",
    `: waited ${span(waited)}, travelled ${span(travel)}, ran ${span(attempt.stopped_ms - attempt.started_ms)}; `,
    h(attempt.error ? "span.bad" : "span", null, attempt.error ?? words(attempt.state))];
}

export class Timeline {
  node = card("Timeline");
  /** From the job's submission to now, by the coordinator's clock. */
  ageMs;
  #session;
  #id;
  #job;
  #attempts = [];
  #isCut = false;
  #picked;
  #shown;

  constructor(session, id) {
    [this.#session, this.#id] = [session, id];
  }

  async update(job) {
    if (job.ended_at && job.ended_at === this.#shown) return;
    const page = await this.#session.get(`${jobPath(this.#id)}/attempts`, { last: ATTEMPTS_SHOWN });
    [this.#job, this.#shown, this.ageMs] = [job, job.ended_at, page.age_ms];
    this.#isCut = page.items.length === ATTEMPTS_SHOWN;
    this.#attempts = [...page.items, ...page.running];
    addPhases(this.#attempts);
    this.#attempts.sort((one, other) => one.from_ms - other.from_ms);
    this.#draw();
  }

  #pick(attempt) {
    if (!attempt || keyOf(attempt) === this.#picked) return;
    this.#picked = keyOf(attempt);
    this.#draw();
  }

  #onKey(event) {
    const at = this.#attempts.findIndex((attempt) => keyOf(attempt) === this.#picked);
    if (event.key === "Enter" && at >= 0) location.hash = taskHref(this.#id, this.#attempts[at]);
    const next = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: this.#attempts.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.#pick(this.#attempts[next]);
  }

  #workerLane(worker, attempts, x) {
    const rows = assignRows(attempts);
    const paths = new Map([...PARTS, ["picked"]].map(([name]) => [name, ""]));
    const add = (name, attempt, from, to, inset, least = 0, gap = 0) => {
      const width = Math.max(x(to) - x(from) - gap, least);
      if (width <= 0) return;
      const [left, right] = [x(from).toFixed(1), (x(from) + width).toFixed(1)];
      const box = `M${left},${attempt.row + inset}H${right}v${1 - 2 * inset}H${left}z`;
      paths.set(name, paths.get(name) + box);
    };
    for (const one of attempts) {
      add("waiting", one, one.from_ms, one.sent_ms, 0.35);
      add("travel", one, one.sent_ms, one.arrived_ms, 0.25);
      add("waiting", one, one.arrived_ms, one.started_ms, 0.35);
      add(one.state, one, one.started_ms, one.stopped_ms, 0.125, 1, 1.5);
      add("travel", one, one.stopped_ms, one.ended_ms, 0.25);
      if (one.resumed) add("resumed", one, one.started_ms, one.started_ms, 0, 6);
      if (keyOf(one) === this.#picked) add("picked", one, one.from_ms, one.ended_ms, 0.05, 2);
    }
    const under = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      const [at, row] =
        [(1000 * (event.clientX - box.left)) / box.width, (rows * (event.clientY - box.top)) / box.height];
      return attempts.findLast((one) =>
        one.row === Math.floor(row) && x(one.from_ms) - 3 <= at && at <= x(one.ended_ms) + 3);
    };
    const pick = (event) => this.#pick(under(event));
    const style = { height: `${Math.min(Math.max(14 * rows, 16), 84)}px` };
    return h("div.lane", { key: `worker ${worker}` }, h("div.name", { title: worker }, h("span", null, worker)),
      stretchy(1000, rows, { style, onpointermove: pick, onclick: pick },
        [...paths].map(([name, d]) => d && h(`path.${name}`, { d }))));
  }

  /** How many of these attempts, and of the tasks that wait now, had yet to be sent. */
  #unsentLane(x) {
    const changes = this.#attempts.flatMap((one) => [[one.again_ms ?? 0, 1], [one.sent_ms, -1]]);
    let level = this.#job.tasks.waiting;
    const levels = changes.sort((one, other) => one[0] - other[0]).map(([at, change]) => [at, (level += change)]);
    const most = Math.max(1, ...levels.map(([, count]) => count));
    const d = levels.map(([at, count]) => `H${Math.max(0, x(at)).toFixed(1)}V${(1 - count / most).toFixed(3)}`);
    return h("div.lane", { key: "unsent" }, h("div.name.muted", null, h("span", null, "not yet sent")),
      stretchy(1000, 1, { style: { height: "22px" } }, h("path.waiting", { d: `M0,1${d.join("")}H1000V1z` })));
  }

  #draw() {
    const attempts = this.#attempts;
    if (attempts.length === 0) {
      const text = hasEnded(this.#job) ? "No task ran." : "No task has started yet. This says why:";
      return show(this.node, heading("Timeline"),
        empty(text, ...(hasEnded(this.#job) ? [] : [`dorami explain ${this.#id}`])));
    }
    const start = this.#isCut ? attempts[0].from_ms : 0;
    const length = Math.max(this.ageMs, ...attempts.map((one) => one.ended_ms), start + 1) - start;
    const x = (ms) => (1000 * (ms - start)) / length;
    const step = roundUp(length / (innerWidth < 720 ? 3 : 7));
    const ticks = Array.from({ length: Math.floor((0.95 * length) / step) + 1 }, (_, at) => at * step);
    const byWorker = Map.groupBy(attempts, (one) => one.worker);
    const picked = attempts.find((one) => keyOf(one) === this.#picked);
    const scope =
      `These are the latest ${number(attempts.length)} attempts, from ${span(start)} after the submission. `;
    show(this.node, heading("Timeline", legend(PARTS)),
      h("div.lanes.timeline", {
        tabindex: 0, role: "application", "aria-label": "Attempts: the arrow keys pick one, and Enter opens it",
        onkeydown: (event) => this.#onKey(event),
      }, this.#unsentLane(x), [...byWorker.keys()].sort().map((name) => this.#workerLane(name, byWorker.get(name), x))),
      h("div.lane", null, h("div"), h("div.ticks", null, ticks.map((ms) =>
        h("span", { style: { left: percent(ms / length) } }, ms === 0 ? "0" : `+${span(ms)}`)))),
      h("p.detail", { "aria-live": "polite" }, picked ? describe(this.#id, picked) : h("span.muted", null,
        this.#isCut && scope, "Point at an attempt, or use the arrow keys. ",
        h("code", null, `dorami trace ${this.#id}`), " writes them all out.")));
  }
}
