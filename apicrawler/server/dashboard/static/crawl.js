// A crawl's page.

import { get, link, path, platformTitle, post, send, user } from "./api.js";
import { histogram, ranking, timeline } from "./charts.js";
import { h, outside } from "./dom.js";
import { ask, card, facts, field, figures, heading, pill, quiet, table } from "./parts.js";
import * as words from "./words.js";

const { count, moment, number, when } = words;
const PLANNED_SHOWN = 6;
const TOP_SHOWN = 5;
const GAPS_SHOWN = 20;
const FILES_SHOWN = 50;

const stop = ({ id }) => ({
  title: `Stop ${id}?`,
  content: quiet("What has been collected stays, and you can resume. Posts that vanish in the meantime are missed."),
  verb: "Stop",
  act: () => send("POST", path`/stop/${id}`).then(() => `Stopped ${id}.`),
});

const resume = ({ id, max_items, counted_items, timezone }) => ({
  title: `Resume ${id}?`,
  content: [
    field("Limit on items", h("input", { name: "limit", type: "number", min: 0, value: max_items, required: true }),
      `${number(counted_items)} have counted so far. 0 means no limit.`),
    field("New end", h("input", { name: "end", type: "datetime-local" }), `In ${timezone}. Leave it empty to keep the end as it is.`),
  ],
  verb: "Resume",
  act: ({ limit, end }) =>
    post(path`/resume/${id}`, { max_items: limit.valueAsNumber, end_date: end.value || undefined }).then(() => `Resumed ${id}.`),
});

const remove = ({ id }) => ({
  title: `Delete ${id}?`,
  content: [
    quiet("It leaves the list and cannot be resumed. Its files stay on the server unless you erase them."),
    field("Also erase its files", h("input", { name: "purge", type: "checkbox" }), "This cannot be undone."),
  ],
  verb: "Delete",
  danger: true,
  async act({ purge }) {
    await send("DELETE", path`/crawl/${id}?purge=${purge.checked}`);
    location.hash = "#/";
    return `Deleted ${id}.`;
  },
});

function actions(crawl) {
  const stopped = { ...(!crawl.imported && { Resume: resume }), Delete: remove };
  const offered = { running: { Stop: stop }, stopped }[crawl.status];
  if (user.read_only || !offered) return [];
  return Object.entries(offered).map(([verb, question]) => h("button", { onclick: () => ask(question(crawl)) }, verb));
}

function status(crawl, overview) {
  const [failure] = overview.errors;
  return h("div.status",
    h("p", pill(...words.state(crawl, overview)), " ", crawl.environment === "sandbox" && [pill("Trial", "idle"), " "], crawl.status === "running" && words.activity(overview)),
    failure && h("p.note.bad", `Spider ${failure.spider} failed: ${failure.message}`),
    overview.throttled_hosts.slice(0, 3).map(({ host, reason, until }) =>
      h("p.note.warn", `${host} is paused (${reason}), and is tried again ${words.relative(until)}.`)));
}

function spiders(crawl) {
  const started = crawl.spiders.filter((spider) => moment(spider.dates.actual_start_date));
  const planned = crawl.status === "running" ? crawl.spiders.slice(started.length, started.length + PLANNED_SHOWN) : [];
  if (!started.length && !planned.length) return card("Spiders", quiet("None has run."));
  const rows = started.toReversed().map((spider) => [
    spider.id, when(spider.dates.actual_start_date), words.capital(spider.status),
    words.duration(spider["running time in seconds"]), number(spider.statistics.total_items), number(spider.total_gaps),
  ]);
  return card("Spiders",
    quiet("Each run is a spider. A taller one collected more."),
    timeline([...started, ...planned]),
    h("details", h("summary", "As a table"), table("Spiders", ["Spider", "Started", "Status", "Took", "Items", "Gaps"], rows)));
}

function gaps(totals, listed) {
  const dates = ({ since, until }) => [moment(since) && ` From ${when(since)}.`, moment(until) && ` Until ${when(until)}.`];
  const groups = Object.entries(totals).map(([reason, total]) => {
    const shown = listed.filter((gap) => gap.reason === reason).slice(0, GAPS_SHOWN);
    const targets = [...new Set(shown.map((gap) => gap.target).filter(Boolean))];
    return h("details.gap",
      h("summary", words.gap(reason), targets.length === 1 && total === shown.length && `: ${targets[0]}`, " ", pill(number(total), "warn")),
      h("ul", shown.map((gap) =>
        h("li", gap.target && [h("strong", gap.target), ": "], words.sentence(gap.message), dates(gap), h("span.quiet", ` Spider ${gap.spider}`)))),
      total > shown.length && quiet(`And ${number(total - shown.length)} more.`));
  });
  return h("section.card", { hidden: !groups.length }, h("header.split", h("h2", "Gaps"), quiet("What this crawl could not collect")), groups);
}

function overTime({ posts_over_time: points, step_seconds, items_read, complete }) {
  const basis = complete ? "" : `, from ${count(items_read, "item")} read so far`;
  return card("Posts over time", points.length
    ? [quiet(`In UTC, ${words.duration(step_seconds)} to a bar${basis}.`), histogram(points, step_seconds)]
    : quiet("No dated posts so far."));
}

function tops({ top_links, top_tags, top_authors }) {
  const ranked = (title, entries, show) => card(title, entries.length ? ranking(entries.slice(0, TOP_SHOWN), show) : quiet("None so far."));
  return h("div.columns.three",
    ranked("Top links", top_links, (link) => outside(link, link.replace(/^https?:\/\//, ""))),
    ranked("Top tags", top_tags, (tag) => `#${tag}`),
    ranked("Top authors", top_authors, String));
}

const sample = (posts) =>
  card("A sample", posts.length
    ? h("ul.posts", posts.map(({ url, author, created, text }) =>
        h("li", h("p.split", h("strong", h("bdi", author ?? "")), outside(url, moment(created) ? when(created) : url)), h("p.text", { dir: "auto" }, text ?? ""))))
    : quiet("Nothing has been collected so far."));

const downloads = (id, files) =>
  card("Download",
    h("p", h("a.button", { href: link(path`/crawl/${id}/items`), download: `${id}.jsonl` }, "All items, as JSON Lines")),
    files.length
      ? h("ul.files", files.slice(0, FILES_SHOWN).map(({ name, output, size }) =>
          h("li", h("a", { href: link(path`/crawl/${id}/files/${name}`), download: name }, name), quiet(`${output}, ${words.size(size)}`))))
      : quiet("WARCs, outlinks and triples appear here once they are finished."),
    files.length > FILES_SHOWN && quiet(`These are the latest ${FILES_SHOWN}. The crawl's folder has them all.`));

const settings = (crawl) =>
  card("Settings", facts({
    Start: when(crawl.dates.start_date),
    End: moment(crawl.dates.end_date) && when(crawl.dates.end_date),
    "Limit on items": crawl.max_items ? number(crawl.max_items) : "none",
    ...Object.fromEntries(Object.entries(crawl.options).map(([name, value]) => [words.label(name), String(value)])),
    "Made by": crawl.created_by,
    Folder: h("code", crawl.folder),
    Graph: h("code", crawl.graph),
  }));

export async function crawlPage(id) {
  const base = path`/crawl/${id}`;
  const [crawl, overview, listedGaps, files, insights] = await Promise.all([
    ...["", "/overview", "/gaps", `/files?reverse=true&limit=${FILES_SHOWN + 1}`].map((part) => get(base + part)),
    get(`${base}/insights`).catch((error) => error), // a damaged file must not take the Stop button with it
  ]);
  const [totals, isRead] = [crawl.statistics, !(insights instanceof Error)];
  const about = [
    `${platformTitle(crawl.platform)} ${crawl.strategy}: ${crawl.parameters.slice(0, 8).join(", ")}${crawl.parameters.length > 8 ? "…" : ""} · ${words.period(crawl.period)} · in `,
    h("a", { href: path`#/campaign/${crawl.campaign_id}` }, crawl.campaign_id),
  ];
  return [
    heading(crawl.id, about, actions(crawl)),
    status(crawl, overview),
    figures({
      Items: totals.total_items, Responses: totals.total_responses, Outlinks: totals.total_outlinks, Triples: totals.total_triples,
      Gaps: words.totalGaps(overview),
    }),
    gaps(overview.gaps, listedGaps),
    h("div.columns.even", isRead ? overTime(insights) : card("Posts over time", h("p.note.bad", words.sentence(insights.message))), spiders(crawl)),
    isRead && tops(insights),
    h("div.columns", isRead && sample(insights.sample), h("div.stack", downloads(id, files), settings(crawl))),
  ];
}
