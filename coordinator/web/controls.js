// Pause, resume, cancel, retry and priority. The coordinator refuses them to a viewer, so a viewer is not shown them.

import { role } from "./api.js";
import { h, show } from "./dom.js";
import { hasEnded, jobPath } from "./widgets.js";

export class Controls {
  node = h("div.controls");
  #session;
  #job;
  #note = "";
  #hasFailed = false;

  constructor(session) {
    this.#session = session;
  }

  async #send(method, action, body, done) {
    try {
      await this.#session.request(jobPath(this.#job.id) + action, { method, body });
      [this.#note, this.#hasFailed] = [done, false];
    } catch (error) {
      [this.#note, this.#hasFailed] = [error.message, true];
    }
    this.update(this.#job);
    this.#session.refresh();
  }

  #priorityForm(job) {
    const submit = (event) => {
      event.preventDefault();
      const priority = event.target.querySelector("input").valueAsNumber;
      this.#send("PATCH", "", { priority }, `Priority is now ${priority}.`);
    };
    const field = { type: "number", value: job.priority, min: -1_000_000, max: 1_000_000, required: true };
    return h("form.row", { onsubmit: submit }, h("label.row", null, "Priority", h("input", field)),
      h("button", null, "Set"));
  }

  update(job) {
    this.#job = job;
    if (role() !== "admin") return;
    const order = (action) => () => this.#send("POST", `/${action}`, undefined, "");
    const cancel = () => confirm("Stop this job's running tasks, and start no more?") && order("cancel")();
    const isLive = !hasEnded(job);
    const isPaused = job.state === "paused";
    show(this.node,
      h(this.#hasFailed ? "span.bad" : "span.unseen", { role: "status" }, this.#note),
      isLive && this.#priorityForm(job),
      isLive && h("button", { onclick: order(isPaused ? "resume" : "pause") }, isPaused ? "Resume job" : "Pause job"),
      isLive && h("button.danger", { onclick: cancel }, "Cancel job"),
      !isLive && job.tasks.failed + job.tasks.cancelled > 0 &&
        h("button.primary", { onclick: order("retry") }, "Retry what did not succeed"));
  }
}
