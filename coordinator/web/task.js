// One task: why it waits or where it ran, its input, and its log and output as they are written.

import { Controls } from "./controls.js";
import { h, setTitle, show } from "./dom.js";
import { placementTable, reasonList } from "./explain.js";
import { bytesOf, counted, cut, span, textOf } from "./format.js";
import { badge, card, command, empty, heading, jobPath } from "./widgets.js";

const TAIL_BYTES = 64 * 1024;
const ATTEMPTS_SHOWN = 5;

/** The end of a stream that comes in pieces, which may repeat. */
class Tail {
  end = 0;
  #bytes = new Uint8Array();

  add(offset, bytes) {
    const fresh = bytes.subarray(Math.max(0, this.end - offset));
    const kept = offset > this.end ? new Uint8Array() : this.#bytes;
    const joined = new Uint8Array(kept.length + fresh.length);
    joined.set(kept);
    joined.set(fresh, kept.length);
    this.#bytes = joined.slice(-TAIL_BYTES);
    this.end = Math.max(this.end, offset + bytes.length);
  }

  draw() {
    const skipped = this.end - this.#bytes.length;
    return [skipped > 0 && h("p.muted", null, `The ${counted(skipped, "byte")} before this are left out.`),
      h("pre.stream", { tabindex: 0 }, new TextDecoder().decode(this.#bytes))];
  }
}

/** Like `show`, and a stream that was scrolled to its end stays there. */
function showStreams(section, ...children) {
  const streams = () => [...section.querySelectorAll("pre.stream")];
  const held = new Set(streams().filter((pre) => pre.scrollHeight - pre.scrollTop - pre.clientHeight > 8));
  show(section, ...children);
  for (const pre of streams()) if (!held.has(pre)) pre.scrollTop = pre.scrollHeight;
}

class TaskStreams {
  log = card("Log");
  output = card("Output");
  /** The feed may have more at once. */
  isBehind = false;
  /** By attempt. */
  #attempts = new Map();
  #cursor;
  #session;
  #id;
  #task;

  constructor(session, id, task) {
    [this.#session, this.#id, this.#task] = [session, id, task];
  }

  #attempt(number) {
    if (!this.#attempts.has(number)) this.#attempts.set(number, { number, log: new Tail(), output: new Tail() });
    for (const old of this.#attempts.keys()) if (old <= number - ATTEMPTS_SHOWN) this.#attempts.delete(old);
    return this.#attempts.get(number);
  }

  /** A result has the whole of each stream, or else it is read from the task's own route. */
  async takeResult(result) {
    const attempt = this.#attempt(result.attempts);
    if (attempt.isWhole) return;
    for (const stream of ["log", "output"]) {
      const size = result[`${stream}_size`];
      const isInline = result[stream] !== null && !(stream === "output" && result.handler);
      const offset = Math.max(0, size - TAIL_BYTES);
      let bytes = isInline ? bytesOf(result, stream) : new Uint8Array();
      if (!isInline && size > 0) {
        const path = `${jobPath(this.#id)}/tasks/${encodeURIComponent(result.step)}/${result.index}/${stream}`;
        bytes = new Uint8Array(await (await this.#session.request(path, { query: { offset } })).arrayBuffer());
      }
      attempt[stream] = new Tail();
      attempt[stream].add(isInline ? 0 : offset, bytes);
    }
    Object.assign(attempt, { isWhole: true, worker: result.worker, error: result.error });
  }

  async readFeed(streams) {
    const page = await this.#session.get(`${jobPath(this.#id)}/feed`,
      { task: this.#task, streams, after: this.#cursor });
    for (const { piece, setback, result } of page.items) {
      if (result) await this.takeResult(result);
      if (setback) Object.assign(this.#attempt(setback.attempt), { worker: setback.worker, error: setback.error });
      const attempt = piece && this.#attempt(piece.attempt);
      if (attempt && !attempt.isWhole) attempt[piece.stream].add(piece.offset, bytesOf(piece, "data"));
    }
    const entryOf = (cursor) => Number((cursor ?? "0").split(".")[0]);
    this.isBehind = page.next !== null && (page.items.length > 8 || entryOf(page.next) - entryOf(this.#cursor) >= 2048);
    this.#cursor = page.next ?? this.#cursor;
  }

  draw(isLive) {
    const attempts = [...this.#attempts.values()].sort((one, other) => one.number - other.number);
    const nothing = (stream) =>
      empty(`It ${isLive ? "has written" : "wrote"} nothing to standard ${stream}${isLive ? " yet" : ""}.`);
    const logOf = (one) => h("div", { key: one.number },
      h("h3", null, `Attempt ${one.number}`, one.worker && ` on ${one.worker}`,
        one.error && [": ", h("span.bad", null, one.error)]),
      one.log.end > 0 && one.log.draw());
    const hasLog = attempts.some((one) => one.log.end > 0 || one.error);
    showStreams(this.log, heading("Log"), hasLog ? attempts.map(logOf) : nothing("error"));
    const output = attempts.findLast((one) => one.output.end > 0 || one.isWhole)?.output;
    showStreams(this.output, heading("Output"), output?.end > 0 ? output.draw() : nothing("output"));
  }
}

export function taskView(session, id, step, index) {
  const task = `${step}/${index}`;
  setTitle(task);
  const title = h("div.title");
  const [summary, placement] = ["Summary", "Placement"].map(card);
  const controls = new Controls(session);
  const streams = new TaskStreams(session, id, task);
  let result;
  let resultVersion;

  session.poll(1000, async () => {
    const [job, answer] =
      await Promise.all([session.get(jobPath(id)), session.get(`${jobPath(id)}/explain`, { task })]);
    const isLive = answer.state === "waiting" || answer.state === "running";
    if (isLive || answer.state === null) {
      result = resultVersion = undefined;
    } else if (resultVersion !== answer.summary) {
      [result] = (await session.get(`${jobPath(id)}/results`, { after: task, limit: 1 })).items;
      if (result?.worker) await streams.takeResult(result);
      resultVersion = answer.summary;
      // Only the feed has the logs of attempts that left no result.
      streams.isBehind = result?.attempts > (result?.worker ? 1 : 0);
    }
    show(title, h("h1", null, h("a", { href: `#/${jobPath(id)}` }, job.name || id), " › ", task),
      answer.state && badge(answer.state));
    controls.update(job);
    show(summary, h("p.lead", null, answer.summary, result?.worker && ` (ran ${span(result.duration_ms)})`),
      answer.reasons.length > 0 && reasonList(answer),
      answer.input !== null && [h("h3", null, "Input"), command(cut(textOf(answer, "input"), 4000))]);
    show(placement, answer.placements.length === 0 ? [] : [heading("Placement"),
      answer.placements.slice(-ATTEMPTS_SHOWN).map((one) => placementTable(one))]);
    if (isLive || streams.isBehind) await streams.readFeed(isLive ? "log,output" : "log");
    streams.draw(isLive);
    return streams.isBehind;
  });
  return [h("div.spread", null, title, controls.node), summary, streams.log, streams.output, placement];
}
