// Workers by region: placed on an axis of round-trip time, and listed with its history and their slots.

import { sparkline } from "./charts.js";
import { h, show } from "./dom.js";
import { counted, number, percent, span } from "./format.js";
import { Pager, badge, card, empty, heading, legend, meter, table } from "./widgets.js";

const TICKS_MS = [0.1, 1, 10, 100, 1000];
const MOST_NAMED = 4;
const MOST_PLACED = 300;
const PAGE = 25;

const rttOf = (worker) => worker.rtt_ms ?? Infinity;
const byRtt = (one, other) => (rttOf(one) === rttOf(other) ? 0 : rttOf(one) - rttOf(other));
const placeOf = (ms) => Math.min(Math.max(Math.log10(ms / TICKS_MS[0]) / (TICKS_MS.length - 1), 0), 1);
const slotText = (worker) => `${worker.running} of ${counted(worker.slots, "slot")} busy`;

/** The nearest region first. Within one, workers keep their order by name, so that rows don't jump about. */
function regionsOf(workers) {
  const regions = new Map();
  for (const worker of workers) {
    if (!regions.has(worker.region)) regions.set(worker.region, []);
    regions.get(worker.region).push(worker);
  }
  const distance = (members) => Math.round(50 * placeOf(Math.max(1, rttOf(members.toSorted(byRtt)[0]))));
  return [...regions].sort(([, one], [, other]) => distance(one) - distance(other));
}

function lane([region, members]) {
  const linked = members.filter((worker) => worker.rtt_ms !== null).slice(0, MOST_PLACED);
  const isNamed = linked.length <= MOST_NAMED;
  const rows = isNamed ? Math.max(linked.length, 1) : MOST_NAMED;
  const dot = (worker, at) => {
    const place = placeOf(worker.rtt_ms);
    const look = worker.state !== "ready" ? "suspect" : worker.running > 0 ? "running" : "idle";
    const text = `${worker.name} · ${span(worker.rtt_ms)}`;
    const style = { left: percent(place), top: percent(((at % rows) + 0.5) / rows) };
    return h(`span.dot.${look}${place > 0.6 ? ".flipped" : ""}`,
      { key: worker.name, style, title: `${text}, ${slotText(worker)}` }, isNamed && h("span", null, text));
  };
  const present = members.filter((worker) => worker.state !== "lost");
  const [busy, slots] = ["running", "slots"].map((field) => present.reduce((sum, worker) => sum + worker[field], 0));
  return h("div.lane", { key: region },
    h("div.name", null, h("strong", null, region), h("span.muted", null, `${number(busy)} of ${number(slots)} slots`)),
    h("div.field", { style: { height: `${Math.max(44, 12 + (isNamed ? 20 : 14) * rows)}px` } }, linked.map(dot)));
}

export class WorkerPanel {
  map = card("Regions");
  list = card("Workers");
  #pager = new Pager(() => this.#draw());
  #workers = [];
  #rtts;

  update(workers, rtts) {
    [this.#workers, this.#rtts] = [workers, rtts];
    this.#draw();
  }

  #row(worker) {
    const history = this.#rtts.get(worker.name) ?? [];
    const known = history.filter((value) => value !== null);
    const range = known.length > 0 ? `from ${span(Math.min(...known))} to ${span(Math.max(...known))}` : "not known";
    const offers = [...Object.entries(worker.labels), ...Object.entries(worker.resources)];
    return [worker.name, worker.name, worker.region, badge(worker.state),
      worker.rtt_ms === null ? "–" : span(worker.rtt_ms), sparkline(history, range),
      h("span.row", null, meter([["running", worker.running]], worker.slots, slotText(worker)),
        `${worker.running}/${worker.slots}`),
      number(worker.queued), worker.reason ?? offers.map((pair) => pair.join("=")).join(" ")];
  }

  #draw() {
    if (this.#workers.length === 0) {
      show(this.list);
      return show(this.map, heading("Workers"),
        empty("No worker has joined. Start one on each machine that is to run tasks:",
          "dorami worker --join https://COORDINATOR:7420 --token-file worker.token --region NAME"));
    }
    const regions = regionsOf(this.#workers);
    show(this.map,
      heading("Round trip from the coordinator",
        legend([["running", "busy"], ["idle", "idle"], ["suspect", "not ready"]])),
      h("div.lanes.map", null, regions.map(lane), h("div.lane", null, h("div"), h("div.ticks", null,
        TICKS_MS.map((ms) => h("span", { style: { left: percent(placeOf(ms)) } }, span(ms)))))));
    const all = regions.flatMap(([, members]) => members);
    const first = Math.min(this.#pager.cursor ?? 0, all.length - 1);
    const end = Math.min(first + PAGE, all.length);
    show(this.list,
      heading("Workers", all.length > PAGE && h("span.muted", null, `${first + 1} to ${end} of ${number(all.length)}`),
        this.#pager.buttons(end < all.length && end)),
      table(["Worker.name", "Region.wide", "State.tight", "Round trip.number", "History.wide", "Slots.gauge",
        "Sent ahead.number.wide", "Note.clip.wide"], all.slice(first, end).map((worker) => this.#row(worker))));
  }
}
