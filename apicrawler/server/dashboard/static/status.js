// The pages for platforms, with a cluster's workers, and for delivery.

import { get, post, user } from "./api.js";
import { meter } from "./charts.js";
import { h } from "./dom.js";
import { card, facts, heading, pill, quiet, table, toast } from "./parts.js";
import { amount, count, moment, number, relative, sentence, size, when } from "./words.js";

function spending(name, { used, budget, resets_at }, unit) {
  if (budget === null) return h("p.split", h("span", name), h("span", amount(used, unit)));
  return h("div",
    h("p.split", h("span", name), h("span", `${amount(used, unit)} of ${amount(budget, unit)}, renewed ${relative(resets_at)}`)),
    meter(budget ? used / budget : 1, used >= 0.9 * budget ? "warn" : ""));
}

function bucket({ bucket: name, remaining, until, parked_for }) {
  const renewal = moment(until) > Date.now() ? relative(until) : null;
  if (parked_for) return h("p.note.warn", `Paused: ${parked_for}.`, renewal && ` It is tried again ${renewal}.`);
  return h("p.split", h("span", "Quota: ", name), h("span", remaining === null ? "not known yet" : `${number(remaining)} left`, renewal && h("span.quiet", `, renewed ${renewal}`)));
}

const credential = ({ credential: name, unit, daily, monthly, quota }) =>
  h("div.credential", h("h3", "Credential ", h("code", name)), spending("Spent today", daily, unit), spending("Spent this month", monthly, unit), quota.map(bucket));

function platform({ name, title, has_credentials, strategies, queue, workers }, accounts) {
  const isKeyless = name === "web";
  return h("section.card",
    h("header.split", h("h2", title), has_credentials ? pill("Has a credential", "done") : pill(isKeyless ? "Needs no credential" : "No credential", "idle")),
    quiet(`Strategies: ${Object.keys(strategies).join(", ")}`),
    h("p", `Queue: ${queue.running} running, ${queue.ready} ready, ${queue.waiting} waiting`),
    workers === 0 && h(queue.ready ? "p.note.warn" : "p.quiet", "No worker takes its work."),
    !has_credentials && !isKeyless && quiet("Add one under ", h("code", `[platforms.${name}]`), " in ", h("code", "config/apicrawler.toml"), "."),
    accounts.filter((account) => account.platform === name).map(credential));
}

function workersCard(workers, platforms) {
  const row = ({ name, host, pid, version, platforms: served, threads, slices, start_date, last_seen_date, late, trouble }) => [
    [h("code", name), quiet(`Process ${pid} on ${host}, version ${version}`)],
    [late ? pill("Late", "warn") : trouble ? pill("In trouble", "bad") : slices ? pill("Working", "live") : pill("Idle", "idle"), trouble && quiet(sentence(trouble))],
    platforms.every((one) => served.includes(one.name)) ? "all" : served.join(", "),
    `${number(slices)} of ${number(threads)}`,
    when(start_date),
    late ? relative(last_seen_date) : "just now",
  ];
  return card("Workers", workers.length
    ? table("Workers", ["Worker", "State", "Platforms", "Slices", "Started", "Last seen"], workers.map(row))
    : h("p.note.warn", "There is no worker, so nothing is fetched. Start one with ", h("code", "apicrawler worker"), "."));
}

export async function platformsPage() {
  const [platforms, accounts] = await Promise.all([get("/platforms"), get("/account")]);
  const isCluster = platforms.some(({ workers }) => workers !== null);
  return [
    heading("Platforms", "What each credential has spent and has left, by the daemon's own count."),
    isCluster && workersCard(await get("/workers"), platforms),
    h("div.columns.even", platforms.map((one) => platform(one, accounts))),
  ];
}

const CONSUMERS = { embedded: "Embedded triple store", triple_store: "Triple store", heritrix: "Heritrix" };

function consumer({ name, output, address, backlog, delivered, last_success, last_error, last_error_date, set_aside, total_set_aside }) {
  const isBehind = backlog.files + backlog.graphs > 0;
  const isFailing = isBehind && last_error && moment(last_error_date) >= moment(last_success);
  return h("section.card",
    h("header.split", h("h2", CONSUMERS[name] ?? name), isFailing ? pill("Failing", "bad") : isBehind ? pill("Catching up", "live") : pill("Up to date", "done")),
    facts({
      Address: address === name ? null : address,
      Backlog: isBehind ? `${count(backlog.files, "file")} (${size(backlog.bytes)}) and ${count(backlog.graphs, "graph")}` : "nothing",
      Delivered: `${number(delivered)} ${output}`,
      "Last delivery": moment(last_success) ? relative(last_success) : "none yet",
      "Last failure": last_error && `${when(last_error_date)}: ${last_error}`,
    }),
    total_set_aside > 0 && h("details", h("summary", `${number(total_set_aside)} set aside`),
      table("Set aside", ["Date", "Item", "Reason"], set_aside.map(({ date, item, reason }) => [when(date), item, reason]))));
}

export async function deliveryPage() {
  const deliver = () => post("/outputs/deliver").then(() => toast("Every backlog has been tried."), (error) => toast(sentence(error.message)));
  return [
    heading("Delivery", "Triples and outlinks wait on disk until their consumer has taken them.", !user.read_only && h("button", { onclick: deliver }, "Deliver now")),
    (await get("/outputs")).map(consumer),
  ];
}
