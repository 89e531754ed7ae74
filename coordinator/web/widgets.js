// The small parts that several views share.

import { h } from "./dom.js";
import { number, percent, words } from "./format.js";

export const TASK_STATES = ["succeeded", "failed", "cancelled", "skipped", "running", "waiting"];

export const hasEnded = (job) => job.state !== "running" && job.state !== "paused";
export const jobPath = (id) => `jobs/${encodeURIComponent(id)}`;
export const taskName = (task) => `${task.step}/${task.index}`;
export const taskHref = (id, task) => `#/${jobPath(id)}/${encodeURIComponent(task.step)}/${task.index}`;
export const taskLink = (id, task) => h("a", { href: taskHref(id, task) }, taskName(task));

export const badge = (state) => h(`span.badge.${state}`, null, words(state));
export const command = (line) => h("pre.command", null, line);
export const empty = (text, ...lines) => h("div.empty", null, h("p", null, text), lines.map(command));
export const heading = (title, ...aside) => h("header", null, h("h2", null, title), h("div.aside", null, ...aside));
export const card = (name) => h("section.card", { "aria-label": name });

export function figure(label, value, note) {
  return h("div.figure", null, h("span.muted", null, label), h("strong", null, value), h("span.muted", null, note));
}

/** `parts` are pairs of a class and an amount. */
export function meter(parts, total, label) {
  const part = ([name, amount]) => amount > 0 && h(`i.${name}`, { style: { width: percent(amount / total) } });
  return h("span.meter", { role: "img", "aria-label": label }, parts.map(part));
}

export function describeTasks(tasks) {
  return TASK_STATES.filter((state) => tasks[state] > 0).map((state) => `${number(tasks[state])} ${state}`).join(", ");
}

export function taskMeter(tasks) {
  return meter(TASK_STATES.slice(0, -1).map((state) => [state, tasks[state]]), tasks.total, describeTasks(tasks));
}

/** `entries` are pairs of a class and a text. */
export function legend(entries) {
  return h("ul.legend", null, entries.map(([name, text]) => h("li", { key: name }, h(`i.${name}`), text)));
}

/** A column is its title and any classes for its cells, as in "Took.number.wide". A row is [key, ...cells]. */
export function table(columns, rows) {
  const classes = columns.map((column) => column.replace(/^[^.]*/, ""));
  return h("div.scroll", null, h("table", null,
    h("thead", null, h("tr", null, columns.map((column, at) => h(`th${classes[at]}`, null, column.split(".")[0])))),
    h("tbody", null, rows.map(([key, ...cells]) =>
      h("tr", { key }, cells.map((cell, at) => h(`td${classes[at]}`, null, cell)))))));
}

/** Walks a list that has cursors, and remembers the way back. */
export class Pager {
  #cursors = [];
  #onTurn;

  constructor(onTurn) {
    this.#onTurn = onTurn;
  }

  get cursor() {
    return this.#cursors.at(-1);
  }

  restart(...cursors) {
    this.#cursors = cursors;
    this.#onTurn();
  }

  buttons(next) {
    const turn = (name, cursors) =>
      h("button", { "aria-disabled": !cursors && "true", onclick: () => cursors && this.restart(...cursors) }, name);
    if (!next && this.#cursors.length === 0) return null;
    return h("span.row", null,
      turn("Previous", this.#cursors.length > 0 && this.#cursors.slice(0, -1)),
      turn("Next", next && [...this.#cursors, next]));
  }
}
