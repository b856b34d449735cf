// Signs in, shows the page that the address names, and keeps it fresh.

import { get, identify, loadTitles, signIn, signOut, user } from "./api.js";
import { campaignPage, campaignsPage } from "./campaigns.js";
import { crawlPage } from "./crawl.js";
import { h, patch } from "./dom.js";
import { formPage } from "./form.js";
import { field, heading, mark, quiet } from "./parts.js";
import { queryPage } from "./query.js";
import { deliveryPage, platformsPage } from "./status.js";
import { sentence } from "./words.js";

const REFRESH_MS = 2000;
const PAGES = new Map(Object.entries({
  "": { draw: campaignsPage, isLive: true },
  campaign: { draw: campaignPage, isLive: true },
  crawl: { draw: crawlPage, isLive: true },
  new: { draw: formPage },
  platforms: { draw: platformsPage, isLive: true, tab: "platforms" },
  delivery: { draw: deliveryPage, isLive: true, tab: "delivery" },
  query: { draw: queryPage, tab: "query" },
}));

const [main, nav, account, trouble] = ["main", "nav", "#account", "#trouble"].map((name) => document.querySelector(name));
let [turn, timer, isDrawn] = [0, null, false];

function report(error) {
  const text = error ? sentence(error.message) : "";
  if (trouble.textContent !== text) trouble.textContent = text;
}

function currentPage() {
  const [, name = "", argument] = location.hash.split("/");
  return { ...(PAGES.get(name) ?? PAGES.get("")), argument };
}

function show(content) {
  const fresh = h("div.stack.page", content);
  if (isDrawn) return patch(main.firstChild, fresh);
  const hadPage = Boolean(main.querySelector(".page"));
  main.replaceChildren(fresh);
  document.title = `${main.querySelector("h1").textContent} · APICrawler`;
  if (hadPage) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  isDrawn = true;
}

async function refresh() {
  const { draw, argument, isLive } = currentPage();
  if (!user.name || (isDrawn && !isLive)) return;
  const [mine, began] = [++turn, performance.now()];
  clearTimeout(timer);
  try {
    await loadTitles();
    const content = await draw(argument && decodeURIComponent(argument));
    if (mine !== turn) return;
    show(content);
    await get("/health"); // it fails with the reason if crawls are paused
    report(null);
  } catch (error) {
    if (mine !== turn) return;
    report(error.status === 404 ? null : error);
    if (error.status === 404) show(heading("Not found", [sentence(error.message), " ", h("a", { href: "#/" }, "See all crawls")]));
  }
  // A slow daemon is asked less often, and a hidden tab asks nothing.
  timer = setTimeout(() => document.hidden || refresh(), Math.max(REFRESH_MS, 4 * (performance.now() - began)));
}

function signInForm(problem) {
  const token = h("input", { name: "token", type: "password", autocomplete: "current-password", required: true });
  async function onsubmit(event) {
    event.preventDefault();
    await signIn({ token: token.value.trim() }).then(() => enter(), (error) => mark(token, error.message));
  }
  show(h("form.card.welcome", { onsubmit },
    h("h1", "Sign in"),
    problem && h("p.note.warn", sentence(problem)),
    quiet("On the server, ", h("code", "apicrawler token"), " prints the token. A named token works too."),
    h("input", { autocomplete: "username", value: "api", hidden: true }), // for password managers
    field("Token", token),
    h("button.primary", "Sign in")));
  token.focus();
}

function enter(problem) {
  turn += 1;
  isDrawn = false;
  nav.hidden = !user.name;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#/${currentPage().tab ?? ""}` ? "page" : null;
  const leave = h("button.plain", { onclick: () => signOut().then(() => enter(), report) }, "Sign out");
  const who = user.name !== "main" && h("span.quiet", user.name, user.read_only && " (read-only)");
  account.replaceChildren(h("div.actions", user.name && user.name !== "anonymous" && [who, leave]));
  document.querySelector("dialog")?.close();
  if (user.name) refresh();
  else signInForm(problem);
}

async function arrive() {
  const ticket = /^#ticket=(.*)/.exec(location.hash)?.[1];
  if (ticket) history.replaceState(null, "", "#/");
  try {
    if (!user.name) await identify();
    if (ticket && !user.name) await signIn({ ticket });
    enter();
  } catch (error) {
    enter(error.message);
  }
}

addEventListener("hashchange", arrive);
addEventListener("changed", refresh);
addEventListener("signedout", () => {
  if (!user.name) return;
  user.name = null;
  enter("your session has ended: the daemon was restarted, or the token was revoked");
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.getElementById("skip").onclick = () => main.focus();
arrive();
