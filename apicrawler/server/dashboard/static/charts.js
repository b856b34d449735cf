// SVG charts. Widths are percentages, so that they fit any screen while their text keeps its size.

import { h, svg } from "./dom.js";
import { clock, count, day, instant, moment, number } from "./words.js";

const percent = (share) => `${(100 * share).toFixed(3)}%`;

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [2, 4, 6, 8, 10, 20].map((step) => step * unit).find((step) => step >= value);
}

function timeAxis(from, to, y) {
  const hours = (to - from) / 3600e3;
  const fine = (time) => new Date(time).toISOString().slice(11, 19);
  const name = hours > 72 ? day : hours > 0.2 ? (time) => `${day(time).slice(0, -5)} ${clock(time)}` : fine;
  return ["start", "middle", "end"].map((anchor, index) =>
    svg("text", { x: percent(index / 2), y, "text-anchor": anchor }, name(from + ((to - from) * index) / 2)));
}

export function histogram(points, stepSeconds) {
  const [top, base, step] = [10, 164, stepSeconds * 1000];
  const [from, to] = [moment(points[0].date), moment(points.at(-1).date) + step];
  const peak = points.reduce((one, other) => (other.count > one.count ? other : one));
  const [most, width] = [roundUp(peak.count || 1), step / (to - from)];
  const y = (value) => base - ((base - top) * value) / most;
  const summary = `Posts from ${instant(from)} to ${instant(to)}. The most is ${peak.count}, at ${instant(moment(peak.date))}.`;
  return h("div.axis", svg("svg", { class: "chart", height: base + 22, role: "img", "aria-label": summary },
    [0, most / 2, most].map((value) => [
      svg("line", { x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
      svg("text", { x: -8, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString("en", { notation: "compact" })),
    ]),
    points.map(({ date, count: posts }) =>
      svg("rect", { x: percent((moment(date) - from) / (to - from) + width * 0.1), width: percent(width * 0.8), y: y(posts), height: base - y(posts), rx: 1.5 },
        svg("title", {}, `${instant(moment(date))}: ${count(posts, "post")}`))),
    timeAxis(from, to, base + 18)));
}

const TONES = { done: "Finished", warn: "Has gaps", bad: "Failed", live: "Under way", idle: "Stopped", planned: "Planned" };

function tone({ status, total_gaps, dates }) {
  if (!moment(dates.actual_start_date)) return "planned";
  return { finished: total_gaps ? "warn" : "done", failed: "bad", stopped: "idle" }[status] ?? "live";
}

/** Each spider is as wide as it was long, and as tall as what it collected. */
export function timeline(spiders) {
  const [base, now] = [96, Date.now()];
  const spans = spiders.map((spider) => {
    const began = moment(spider.dates.actual_start_date);
    const start = began ?? moment(spider.dates.start_date);
    return { spider, start, end: began ? (moment(spider.dates.actual_end_date) ?? now) : start };
  });
  const from = spans[0].start;
  const to = Math.max(from + 2000, ...spans.map(({ end }) => end));
  const most = Math.max(1, ...spiders.map((spider) => spider.statistics.total_items));
  const share = (time) => (0.985 * (time - from)) / (to - from);
  const present = new Set(spiders.map(tone));
  return [
    svg("svg", { class: "chart", height: base + 22, role: "img", "aria-label": `A timeline of ${count(spiders.length, "spider")}` },
      svg("line", { x1: 0, x2: "100%", y1: base, y2: base }),
      spans.map(({ spider, start, end }) => {
        const items = spider.statistics.total_items;
        const height = 10 + ((base - 18) * items) / most;
        return svg("rect", { class: tone(spider), x: percent(share(start)), width: percent(Math.max(share(end) - share(start), 0.015)), y: base - height, height, rx: 2 },
          svg("title", {}, `Spider ${spider.id}, ${instant(start)}: ${TONES[tone(spider)].toLowerCase()}, ${count(items, "item")}`));
      }),
      timeAxis(from, to, base + 18)),
    h("ul.legend", Object.entries(TONES).map(([name, text]) => present.has(name) && h(`li.${name}`, text))),
  ];
}

/** A share of a bound lies on a track. A mere comparison has none, so that it is not taken for progress. */
export const meter = (share, tone = "", isBounded = true) =>
  svg("svg", { class: "meter", height: 5, "aria-hidden": "true" },
    isBounded && svg("rect", { class: "track", width: "100%", height: 5, rx: 2.5 }),
    svg("rect", { class: tone, width: percent(Math.min(share, 1)), height: 5, rx: 2.5 }));

export const bar = (share) => meter(share, "", false);

export const ranking = (entries, show) =>
  h("ol.ranking", entries.map(({ value, count: times }) =>
    h("li", h("span.name", { title: value }, show(value)), h("span.quiet", number(times)), bar(times / entries[0].count))));
