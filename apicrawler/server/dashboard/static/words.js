// Numbers, dates and the API's codes, as people say them.

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (name) => capital(name.replaceAll("_", " ")).replace(/\burl(?=s?\b)/i, "URL");
export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? "" : ".");

export const amount = (value, unit) =>
  unit === "USD" ? value.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: value < 1 ? 3 : 2 }) : count(value, unit.replace(/s$/, ""));

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

/** Milliseconds, or null for the API's "None". */
export function moment(date) {
  if (!date || date === "None") return null;
  return Date.parse(date.includes("_") ? `${date.replace("_", "T")}Z` : date);
}

export const day = (time) => new Date(time).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" });
export const clock = (time) => new Date(time).toISOString().slice(11, 16);
export const instant = (time) => `${day(time)}, ${clock(time)} UTC`;
export const when = (date) => (moment(date) === null ? "–" : instant(moment(date)));

export function duration(seconds) {
  const [length, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([one]) => seconds >= 1.5 * one || seconds === one) ?? [1, "second"];
  return count(Math.round(seconds / length), unit);
}

export function relative(date) {
  const seconds = (moment(date) - Date.now()) / 1000;
  if (Math.abs(seconds) < 1) return "now";
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

export function period(given) {
  if (given == null) return "once";
  const [, length, code] = /^([\d.]+)\s*([a-z]*)$/.exec(given) ?? [];
  const unit = { s: "second", m: "minute", h: "hour", "": "hour", d: "day", w: "week", mo: "month" }[code];
  if (!unit) return `every ${given}`;
  return Number(length) === 1 ? `every ${unit}` : `every ${count(Number(length), unit)}`;
}

const STOPS = {
  ended: ["Finished", "done"],
  failed: ["Failed", "bad"],
  max_items: ["Reached its limit", "warn"],
  interrupted: ["Interrupted", "warn"],
};

/** The words for a crawl's state, and their tone. */
export function state({ status, stop_reason }, overview) {
  const isHeldUp = overview?.waiting_reason && overview.waiting_reason !== "pacing";
  if (status === "running") return isHeldUp ? ["Waiting", "warn"] : ["Running", "live"];
  return STOPS[status === "stopped" && stop_reason] ?? [capital(status), "idle"];
}

/** What a running crawl is doing, from its overview. */
export function activity({ waiting_reason, waiting_until, queue_number, seconds_left }) {
  const left = seconds_left ? ` About ${duration(seconds_left)} to go.` : "";
  if (waiting_reason === "pacing") return `Collecting, with pauses between requests.${left}`;
  if (waiting_reason) return `${sentence(waiting_reason)} It carries on by itself ${relative(waiting_until)}.`;
  if (queue_number) return `Number ${queue_number} in its platform's queue.`;
  if (queue_number === null && moment(waiting_until) > Date.now()) return `The next spider starts ${relative(waiting_until)}.${left}`;
  return `Collecting now.${left}`;
}

export const totalGaps = ({ gaps }) => Object.values(gaps).reduce((sum, more) => sum + more, 0);

const GAPS = {
  ordered: "Stopped before the end; resuming collects the rest",
  interrupted: "Interrupted before the end; resuming collects the rest",
  max_items: "The limit on items was reached; resume with a higher one",
  failed: "Requests that kept failing",
  not_found: "Not found on the platform",
  protected: "Private, so the platform does not show it",
  suspended: "Suspended by the platform",
  unavailable: "Withheld by the platform",
  non_public: "Posts that are not public were left out",
  author_opted_out: "Posts left out because their authors did not opt in, or opted out",
  forgotten: "Taken down, and not fetched again",
  result_cap: "More results than the platform will list",
  out_of_reach: "Older than the platform's search reaches",
  stale_mark: "Posts that grew too old for the search between two spiders",
  cursor_loop: "The platform's pages ran in a circle",
  partial_index: "The server searches only some of its posts",
  feed_closed: "The server does not show this feed",
  remote_account: "The server holds only some of this account's posts",
  remote_thread: "The server holds only some of this post's replies",
  moved: "The account has moved to another address",
  malformed_item: "Items that could not be read; their pages are in the WARC",
  unreadable_file: "A file that could not be read",
  bad_line: "Lines of an imported file that could not be read",
  replies_missing: "Replies that the server counts but does not show",
  posts_missing: "Posts that the platform counts but does not list",
  robots: "The site's robots.txt forbids it",
  address_refused: "Addresses that are not public",
  unreachable: "Pages that did not answer",
  truncated: "Pages that were cut short",
  trap: "Links that seemed to go on for ever",
  out_of_scope: "Redirected outside the crawl's scope",
  max_urls: "The limit on pages was reached",
  carried_over: "Linked pages that wait for the next spider",
  sandbox: "Beyond the limit of a trial",
  not_analysed: "Archived, but not yet analysed",
  output_error: "Pages that could not be written",
  file_damaged: "A file was lost or cut short",
};

export const gap = (reason) => GAPS[reason] ?? label(reason);
