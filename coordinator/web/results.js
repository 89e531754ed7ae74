// A job's results a page at a time, and its failures by error.

import { h, show } from "./dom.js";
import { counted, cut, number, span, textOf } from "./format.js";
import { Pager, badge, card, empty, hasEnded, heading, jobPath, table, taskLink, taskName } from "./widgets.js";

const PAGE = 20;
const GROUPS_SHOWN = 10;
const EXAMPLES_SHOWN = 5;

const oneLine = (text) => cut(text.trimEnd(), 200).replaceAll("\n", " ↵ ");

/** The coordinator bounds its search for each page, so one may be empty and still have a `next`. */
async function readResults(session, id, query) {
  let page = await session.get(`${jobPath(id)}/results`, query);
  for (let tries = 0; page.items.length === 0 && page.next && tries < 8; ++tries) {
    page = await session.get(`${jobPath(id)}/results`, { ...query, after: page.next });
  }
  return page;
}

export class ResultPanel {
  node = card("Results");
  #session;
  #id;
  #state = "";
  #pager = new Pager(() => this.#session.refresh());
  #shown;

  constructor(session, id) {
    [this.#session, this.#id] = [session, id];
  }

  startAt(step) {
    this.#pager.restart(`${step}/0`);
    this.node.querySelector("select")?.focus();
    this.node.scrollIntoView();
  }

  #filter() {
    const choose = (event) => {
      this.#state = event.target.value;
      this.#pager.restart();
    };
    return h("select", { "aria-label": "Which results", onchange: choose },
      ["", "succeeded", "failed", "cancelled", "skipped"].map((state) =>
        h("option", { value: state }, state || "all")));
  }

  #row(result) {
    const output = result.output === null && result.output_size > 0
      ? h("span.muted", null, counted(result.output_size, "byte"))
      : h("code", null, oneLine(textOf(result, "output")));
    return [taskName(result), taskLink(this.#id, result), badge(result.state),
      h("code", null, oneLine(textOf(result, "input"))),
      result.error ? h("span.bad", null, oneLine(result.error)) : output, result.worker,
      result.worker && span(result.duration_ms)];
  }

  async update(job) {
    const query = { limit: PAGE, after: this.#pager.cursor, state: this.#state || null };
    const version = JSON.stringify([query, job.ended_at, job.tasks.total - job.tasks.waiting - job.tasks.running]);
    if (version === this.#shown) return;
    const page = await readResults(this.#session, this.#id, query);
    this.#shown = version;
    show(this.node, heading("Results", this.#filter(), this.#pager.buttons(page.next)),
      page.items.length === 0
        ? empty(hasEnded(job) ? "There are none here." : "None yet. A task shows up here when it ends.")
        : table(["Task.name", "State.tight", "Input.clip.wide", "Output or error.clip", "Worker.name.wide",
          "Took.number.wide"],
          page.items.map((result) => this.#row(result))));
  }
}

/** An exit code says little, so the last line of the log counts too: without its numbers and the task's input. */
function symptomOf(result) {
  const line = cut(textOf(result, "log").trimEnd().split("\n").at(-1), 300);
  const input = textOf(result, "input");
  const general = (text) => (input.length > 2 ? text.replaceAll(input, "#") : text).replace(/\d+/g, "#");
  return { line, key: JSON.stringify([result.step, result.exit_code, general(result.error ?? ""), general(line)]) };
}

export class FailurePanel {
  node = card("Failures");
  #session;
  #id;
  /** By task: what is needed of the failures that have been read. */
  #known = new Map();
  #next = null;
  #failed = 0;
  #endedAt;
  #readAt = 0;

  constructor(session, id) {
    [this.#session, this.#id] = [session, id];
  }

  async #read(after) {
    const page = await readResults(this.#session, this.#id, { state: "failed", limit: 500, after });
    if (!after) this.#known.clear();
    for (const result of page.items) {
      this.#known.set(taskName(result),
        { step: result.step, index: result.index, error: result.error, ...symptomOf(result) });
    }
    [this.#next, this.#readAt] = [page.next, performance.now()];
  }

  async update(job) {
    const failed = job.tasks.failed;
    // Scattered failures are costly to read, so the more there are the less often, and past a page only on request.
    const isDue = !this.#next && failed !== this.#known.size &&
      performance.now() > this.#readAt + 20 * this.#known.size;
    if (failed === 0) [this.#known, this.#next] = [new Map(), null];
    else if (isDue || failed < this.#failed || job.ended_at !== this.#endedAt) await this.#read();
    [this.#failed, this.#endedAt] = [failed, job.ended_at];
    this.#draw();
  }

  #group(members) {
    const [{ key, error, line }] = members;
    return h("li", { key }, h("strong.count", null, `${number(members.length)}×`),
      h("div", null, h("span.bad", null, cut(error ?? "failed", 500)), line && h("code", null, line),
        h("span.examples", null, members.slice(0, EXAMPLES_SHOWN).map((task) => taskLink(this.#id, task)),
          members.length > EXAMPLES_SHOWN &&
            h("span.muted", null, `and ${number(members.length - EXAMPLES_SHOWN)} more`))));
  }

  #draw() {
    if (this.#failed === 0) return show(this.node);
    const groups = [...Map.groupBy(this.#known.values(), (one) => one.key).values()];
    groups.sort((one, other) => other.length - one.length);
    const more = groups.length - GROUPS_SHOWN;
    const readOn = () => this.#read(this.#next).then(() => this.#draw(), () => this.#session.refresh());
    show(this.node,
      heading("Failures", this.#next && [
        h("span.muted", null, `the first ${number(this.#known.size)} of ${number(this.#failed)}`),
        h("button", { onclick: readOn }, "Read more")]),
      h("ul.failures", null,
        groups.slice(0, GROUPS_SHOWN).map((group) => this.#group(group))),
      more > 0 && h("p.muted", null, `And ${counted(more, "other error")}. `,
        h("code", null, `dorami results ${this.#id} --failed`), " prints all."));
  }
}
