// The first page, and a campaign's.

import { get, path, platformTitle, post, user } from "./api.js";
import { bar, meter } from "./charts.js";
import { h } from "./dom.js";
import { ask, figures, heading, pill, quiet } from "./parts.js";
import { count, number, period, state, totalGaps } from "./words.js";

const UNFOLDED_CAMPAIGNS = 6;
const CRAWLS_IN_BRIEF = 12;
const CRAWLS_SURVEYED = 100;
const SURVEY_MS = 15_000;

const newCrawl = (address, text = "New crawl") => !user.read_only && h("a.button.primary", { href: address }, text);

function totals(campaigns) {
  const sum = (read) => campaigns.reduce((total, campaign) => total + read(campaign), 0);
  return figures({
    "Crawls running": sum((one) => one.running_crawls),
    Items: sum((one) => one.statistics.total_items),
    Outlinks: sum((one) => one.statistics.total_outlinks),
    Triples: sum((one) => one.statistics.total_triples),
    Gaps: sum((one) => one.total_gaps),
  });
}

const surveyed = new Map();
let isSurveying = false;

/** A campaign lists its crawls without gaps or waits. They are fetched one by one, and shown from the next refresh on. */
async function survey(crawls) {
  if (isSurveying) return;
  isSurveying = true;
  const getExpiry = ({ graph }) => surveyed.get(graph)?.goodUntil ?? 0;
  const expired = crawls.filter((crawl) => getExpiry(crawl) <= Date.now()).sort((a, b) => getExpiry(a) - getExpiry(b));
  // A longer list is refreshed less often, so that the request rate stays the same.
  const maxAgeMs = SURVEY_MS * Math.ceil(crawls.length / CRAWLS_SURVEYED);
  for (const { id, graph } of expired.slice(0, CRAWLS_SURVEYED)) {
    if (!user.name) break;
    const overview = await get(path`/crawl/${id}/overview`).catch(() => null);
    surveyed.set(graph, { overview, goodUntil: Date.now() + maxAgeMs });
  }
  isSurveying = false;
}

function pills(crawl) {
  const overview = surveyed.get(crawl.graph)?.overview;
  const gaps = overview ? totalGaps(overview) : 0;
  return h("div.actions", gaps > 0 && pill(count(gaps, "gap"), "warn"), pill(...state(crawl, overview)));
}

function row(crawl, most) {
  const items = crawl.statistics.total_items;
  return h("li",
    h("div",
      h("a.title", { href: path`#/crawl/${crawl.id}` }, crawl.id),
      h("p.quiet.name", `${platformTitle(crawl.platform)} ${crawl.strategy}: ${crawl.parameters.join(", ")}`)),
    h("span.quiet", period(crawl.period)),
    h("div.progress",
      h("span", count(items, "item"), crawl.max_items > 0 && h("span.quiet", `, limit ${number(crawl.max_items)}`)),
      crawl.max_items ? meter(crawl.counted_items / crawl.max_items) : bar(items / most)),
    pills(crawl));
}

function list(crawls) {
  const most = crawls.reduce((found, crawl) => Math.max(found, crawl.statistics.total_items), 1);
  return h("ul.crawls", crawls.map((crawl) => row(crawl, most)));
}

const summary = (campaign) =>
  `${count(campaign.total_crawls, "crawl")}, ${campaign.running_crawls} running · ` +
  `${count(campaign.statistics.total_items, "item")} · ${count(campaign.total_gaps, "gap")}`;

const runningFirst = (things) => things.toSorted((a, b) => (b.status === "running") - (a.status === "running"));

const inBrief = (campaign) => runningFirst(campaign.crawls ?? []).slice(0, CRAWLS_IN_BRIEF);

function brief(campaign) {
  const address = path`#/campaign/${campaign.id}`;
  const shown = inBrief(campaign);
  return h("section.card",
    h("header.split", h("h2", h("a", { href: address }, campaign.id)), quiet(summary(campaign))),
    list(shown),
    shown.length < campaign.total_crawls && h("a", { href: address }, `Show ${count(campaign.total_crawls, "crawl")}`));
}

const welcome = () =>
  h("section.card.welcome",
    h("h1", "Nothing is archived yet"),
    quiet("A crawl follows a hashtag, a search, some accounts or a website, and keeps what it finds as WARC files."),
    h("ol",
      h("li", h("strong", "Make a first crawl."), " A Mastodon hashtag or a website needs no key, and you see the cost before anything starts."),
      h("li", h("strong", "Watch it here."), " You can close this page: the daemon carries on."),
      h("li", h("strong", "Add keys for more."), " ", h("a", { href: "#/platforms" }, "Platforms"), " shows which ones have them.")),
    newCrawl("#/new", "Make your first crawl") || quiet("Your token is read-only, so someone else has to make it."));

export async function campaignsPage() {
  const listed = runningFirst(await get("/campaigns"));
  if (!listed.length) return welcome();
  const campaigns = await Promise.all(
    listed.map((campaign, index) => (index < UNFOLDED_CAMPAIGNS ? get(path`/campaign/${campaign.id}`) : campaign)));
  survey(campaigns.flatMap(inBrief));
  return [heading("Crawls", `In ${count(listed.length, "campaign")}`, newCrawl("#/new")), totals(campaigns), campaigns.map(brief)];
}

export async function campaignPage(id) {
  const campaign = await get(path`/campaign/${id}`);
  survey(campaign.crawls);
  const stop = () =>
    ask({
      title: `Stop all of ${id}?`,
      content: quiet("What has been collected stays, and each crawl can be resumed. Posts that vanish in the meantime are missed."),
      verb: "Stop all",
      act: async () => `Stopped ${count((await post(path`/campaign/${id}/stop`)).stopped.length, "crawl")}.`,
    });
  const canStop = !user.read_only && campaign.status === "running";
  return [
    heading(id, `A campaign on ${campaign.platforms.map(platformTitle).join(", ")}`,
      canStop && h("button", { onclick: stop }, "Stop all"), newCrawl(path`#/new/${id}`)),
    totals([campaign]),
    h("section.card", h("h2", count(campaign.total_crawls, "crawl")), list(campaign.crawls)),
  ];
}
