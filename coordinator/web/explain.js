// The scheduler's reasons, and how it compared the workers.

import { h } from "./dom.js";
import { clock, counted, number, span, words } from "./format.js";
import { legend, meter, table } from "./widgets.js";

export function reasonList(answer) {
  const item = (reason) =>
    h("li", null, !answer.task && reason.step && h("strong", null, `${reason.step}: `), reason.text);
  return h("ul.reasons", null, answer.reasons.map(item),
    answer.more_steps > 0 && h("li.muted", null, `and ${counted(answer.more_steps, "more step")} with waiting tasks`));
}

/** `tag` is "details" for one that starts folded, and else "div". */
export function placementTable(placement, tag = "div") {
  const longest = Math.max(...placement.candidates.map((one) => one.finish_ms));
  const when = placement.at === null
    ? `If the next task of ${placement.step} were placed now`
    : `Attempt ${placement.attempt} was placed at ${clock(placement.at)}`;
  const row = (one, at) => [at, one.worker ?? "(gone)",
    one.standing === "chosen" ? h("strong", null, "chosen") : words(one.standing),
    meter([["waiting", one.wait_ms], ["travel", one.travel_ms], ["running", one.run_ms]], longest,
      `wait ${span(one.wait_ms)}, travel ${span(one.travel_ms)}, run ${span(one.run_ms)}`),
    one.finish_ms < 10_000 ? `${number(Number(one.finish_ms.toFixed(1)))} ms` : span(one.finish_ms)];
  return h(`${tag}.placement`, null,
    h(tag === "details" ? "summary" : "h3", null, `${when}, with ${counted(placement.backlog, "task")} waiting`),
    table(["Worker.name", "Standing.tight", "Predicted.gauge.full", "Result in.number"], placement.candidates.map(row)),
    legend([["waiting", "wait for a slot"], ["travel", "travel"],
      ["running", placement.duration_known ? "run" : "run (a guess, before the command's first success)"]]));
}
