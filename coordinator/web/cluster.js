// The whole cluster: its figures, throughput and backlog, workers, latest jobs and events.

import { timeChart } from "./charts.js";
import { h, setTitle, show } from "./dom.js";
import { brief, clock, counted, number, words } from "./format.js";
import { jobTable } from "./jobs.js";
import { card, empty, figure, heading, jobPath, legend, table } from "./widgets.js";
import { WorkerPanel } from "./workers.js";

const KEPT_SAMPLES = 150;
const EVENTS_SHOWN = 8;

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const rateOf = (state) => (sample) => (1000 * sample[state]) / sample.span_ms;

function figures(workers, latest) {
  const present = workers.filter((worker) => worker.state !== "lost");
  const unwell = [...Map.groupBy(workers.filter((worker) => worker.state !== "ready"), (worker) => worker.state)];
  const regions = new Set(present.map((worker) => worker.region)).size;
  const rate = latest ? rateOf("succeeded")(latest) + rateOf("failed")(latest) : 0;
  return [
    figure("Workers", number(present.length),
      [`in ${counted(regions, "region")}`, ...unwell.map(([state, some]) => `${some.length} ${state}`)].join(" · ")),
    figure("Busy slots", number(sum(present, (worker) => worker.running)),
      `of ${number(sum(present, (worker) => worker.slots))}`),
    figure("Throughput", brief(Number(rate.toFixed(1))), "tasks a second"),
    figure("Backlog", brief(latest?.waiting ?? 0), "tasks waiting"),
  ];
}

function eventTable(events) {
  if (events.length === 0) return empty("Nothing has happened since the coordinator started.", "dorami events");
  const subject = (event) => (event.job ? h("a", { href: `#/${jobPath(event.job)}` }, event.job) : event.worker);
  return table(["Time.tight", "Event.tight", "Job or worker.name", "Detail.clip.full.wide"], events.map((event) =>
    [event.id, clock(event.at), h(/failed|lost/.test(event.type) ? "span.bad" : "span", null, words(event.type)),
      subject(event), event.detail]));
}

export function clusterView(session) {
  setTitle("Cluster");
  const summary = h("section.figures", { "aria-label": "Summary" });
  const [throughput, backlog, jobs, events] = ["Throughput", "Backlog", "Latest jobs", "Events"].map(card);
  const panel = new WorkerPanel();
  let samples = [];
  let rtts = new Map();
  let cursor;

  session.poll(1000, async () => {
    const [workers, activity] = await Promise.all([session.get("workers"), session.get("activity", { after: cursor })]);
    cursor = activity.next;
    if (activity.items.length > 0) {
      samples = [...samples, ...activity.items].slice(-KEPT_SAMPLES);
      rtts = new Map(Object.entries(activity.rtt_ms).map(([name, values]) =>
        [name, [...(rtts.get(name) ?? []), ...values].slice(-KEPT_SAMPLES)]));
      show(throughput, heading("Tasks a second", legend([["succeeded", "succeeded"], ["failed", "failed"]])),
        timeChart(samples, [["succeeded", rateOf("succeeded")], ["failed", rateOf("failed")]], "Throughput over time"));
      show(backlog, heading("Backlog", legend([["waiting", "waiting"], ["running", "running"]])),
        timeChart(samples, [["waiting", (one) => one.waiting], ["running", (one) => one.running]],
          "Backlog over time"));
    }
    show(summary, figures(workers.items, samples.at(-1)));
    panel.update(workers.items, rtts);
  });
  session.poll(1000, async () => {
    const list = await session.get("jobs", { limit: 6 });
    show(jobs, heading("Latest jobs", list.next && h("a", { href: "#/jobs" }, "All jobs")), jobTable(list.items));
  });
  session.poll(2000, async () => {
    const stream = await session.request("events", { query: { follow: false, last: EVENTS_SHOWN } });
    const lines = (await stream.text()).split("\n").filter((line) => line.startsWith("data: "));
    show(events, heading("Events"), eventTable(lines.map((line) => JSON.parse(line.slice(6))).reverse()));
  });
  return [h("h1.unseen", null, "Cluster"), summary, h("div.pair", null, throughput, backlog), panel.map, jobs,
    panel.list, events];
}
