// Plots over time. Shapes are SVG that stretches, and labels are HTML that does not.

import { h } from "./dom.js";
import { brief, roundUp, span } from "./format.js";

export function stretchy(width, height, props, ...paths) {
  return h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", ...props }, ...paths);
}

/** `series` are pairs of a class and a function of a sample. The last sample is at the right edge. */
export function timeChart(samples, series, label) {
  const times = samples.map((sample) => Date.parse(sample.at));
  const last = times.at(-1);
  const range = [60_000, 120_000].find((ms) => last - times[0] <= ms) ?? 300_000;
  const top = roundUp(Math.max(1, ...series.flatMap(([, valueOf]) => samples.map(valueOf))));
  const x = (time) => (1000 * (1 - (last - time) / range)).toFixed(1);
  const plot = ([name, valueOf]) => {
    if (!samples.some((sample) => valueOf(sample) > 0)) return [];
    const points = samples.map((sample, at) => `${x(times[at])},${(100 - (99 * valueOf(sample)) / top).toFixed(1)}`);
    return [h(`path.area.${name}`, { d: `M${x(times[0])},100 L${points.join(" ")} V100Z` }),
      h(`path.line.${name}`, { d: `M${points.join(" ")}` })];
  };
  return h("div.chart", null,
    h("div.scale", null, h("span", null, brief(top)), h("span", null, "0")),
    stretchy(1000, 100, { role: "img", "aria-label": label }, h("path.grid", { d: "M0,1H1000M0,50H1000" }),
      series.flatMap(plot)),
    h("div.times", null, h("span", null, `${span(range)} ago`), h("span", null, "now")));
}

/** From zero up, so that noise looks small. A null leaves a hole. */
export function sparkline(values, label) {
  const top = Math.max(1, ...values) * 1.6;
  const move = (at) => (at === 0 || values[at - 1] === null ? "M" : "L");
  const point = (value, at) => (value === null ? "" : `${move(at)}${at},${(20 - (20 * value) / top).toFixed(1)}`);
  return stretchy(Math.max(values.length - 1, 1), 20, { class: "spark", role: "img", "aria-label": label },
    h("path.line.running", { d: values.map(point).join("") }));
}
