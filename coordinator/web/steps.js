// A job's steps as a graph, a page of them at a time.

import { h, show } from "./dom.js";
import { brief, number } from "./format.js";
import { Pager, card, describeTasks, hasEnded, heading, jobPath, taskMeter } from "./widgets.js";

const PAGE = 60;
const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [176, 60, 48, 12];

function stateOf(tasks) {
  if (tasks.running > 0) return "running";
  return ["waiting", "failed", "skipped", "cancelled"].find((state) => tasks[state] > 0) ?? "succeeded";
}

/** Each step goes one column past the last that it needs, and as near to their rows as there is room. */
function layOut(steps) {
  const nodes = new Map(steps.map((step) => [step.name, { step }]));
  for (const node of nodes.values()) node.needs = node.step.needs.map((name) => nodes.get(name)).filter(Boolean);
  const columnOf = (node) => (node.column ??= Math.max(-1, ...node.needs.map(columnOf)) + 1);
  const columns = [];
  for (const node of nodes.values()) (columns[columnOf(node)] ??= []).push(node);
  // Steps that have nothing to do with each other would make one long column.
  if (columns.length === 1) {
    columns.pop().forEach((node, at) => Object.assign(node, { column: at % 5, row: Math.floor(at / 5) }));
  }
  const pull = (node) => node.needs.reduce((sum, need) => sum + need.row, 0) / (node.needs.length || 1);
  for (const column of columns) {
    let row = -1;
    column.sort((one, other) => pull(one) - pull(other));
    for (const node of column) node.row = row = Math.max(row + 1, pull(node));
  }
  for (const node of nodes.values()) [node.x, node.y] = [node.column * (WIDTH + GAP_X), node.row * (HEIGHT + GAP_Y)];
  return [...nodes.values()];
}

function edge(from, to) {
  const [x, y, endX, endY] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  const bend = endX - GAP_X / 2;
  const d = `M${x},${y}H${endX - GAP_X}C${bend},${y} ${bend},${endY} ${endX},${endY}m-6,-4l6,4l-6,4`;
  return h(to.step.when === "succeeded" ? "path.edge" : "path.edge.conditional", { d });
}

export class StepPanel {
  node = card("Steps");
  #session;
  #id;
  #onPick;
  #pager = new Pager(() => this.#session.refresh());
  #shown;
  #readAt;

  constructor(session, id, onPick) {
    [this.#session, this.#id, this.#onPick] = [session, id, onPick];
  }

  #box({ step, needs, x, y }) {
    const { tasks } = step;
    const state = stateOf(tasks);
    const elsewhere = step.needs_count - needs.length;
    const notes = [state, step.when === "failed" && "on failure", step.when === "always" && "always",
      elsewhere > 0 && `needs ${number(elsewhere)} not shown`];
    const title =
      [step.name, step.command, describeTasks(tasks), step.needs.length > 0 && `needs ${step.needs.join(", ")}`];
    return h(`button.step.${state}`, {
      key: step.name,
      title: title.filter(Boolean).join("\n"),
      style: { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` },
      onclick: () => this.#onPick(step.name),
    },
    h("span.spread", null, h("strong", null, step.name),
      h("span.muted", null, `${brief(tasks.succeeded)}/${brief(tasks.total)}`)),
    taskMeter(tasks), h("span.muted", null, notes.filter(Boolean).join(" · ")));
  }

  async update(job) {
    const first = Number(this.#pager.cursor ?? 0);
    const version = `${job.ended_at} ${first}`;
    // The coordinator reads a record for each 4,096 tasks that it counts, so a huge job is asked about less often.
    const restMs = hasEnded(job) ? Infinity : (job.tasks.succeeded + job.tasks.failed) / 10_000;
    if (version === this.#shown && performance.now() < this.#readAt + restMs) return;
    const list = await this.#session.get(`${jobPath(this.#id)}/steps`, { after: first, limit: PAGE });
    [this.#shown, this.#readAt] = [version, performance.now()];
    if (list.count === 1) return show(this.node, heading("Command"), h("pre.command", null, list.items[0].command));
    const nodes = layOut(list.items);
    const width = Math.max(...nodes.map((node) => node.x)) + WIDTH;
    const height = Math.max(...nodes.map((node) => node.y)) + HEIGHT;
    const range = `${number(first + 1)} to ${number(first + nodes.length)} of ${number(list.count)}`;
    show(this.node,
      heading("Steps", nodes.length < list.count && h("span.muted", null, range), this.#pager.buttons(list.next)),
      h("div.scroll.graph", null, h("div", { style: { width: `${width}px`, height: `${height}px` } },
        h("svg", { width, height, "aria-hidden": "true" },
          nodes.flatMap((node) => node.needs.map((need) => edge(need, node)))),
        nodes.map((node) => this.#box(node)))));
  }
}
