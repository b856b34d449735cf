// The form that makes a crawl. A crawl can be started only as it was last priced.

import { get, path, post } from "./api.js";
import { h } from "./dom.js";
import { card, field, heading, mark, quiet, toast } from "./parts.js";
import { amount, count, label, period, sentence, when } from "./words.js";

const PERIODS = ["15m", "1h", "6h", "1d", "1w", "1mo"];
const COMMON_OPTIONS = ["since", "until", "comments", "server", "scope", "max_depth"];

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const input = (name, attributes) => h("input", { name, autocomplete: "off", autocapitalize: "off", ...attributes });
const choices = (pairs, chosen) => pairs.map(([value, text]) => h("option", { value, selected: value === chosen }, text));

function optionField([key, schema]) {
  const { type, enum: values, default: usual } = { ...schema.anyOf?.[0], ...schema };
  const name = `options.${key}`;
  let control;
  if (values) control = h("select", { name }, choices([["", usual == null ? "Default" : `${label(usual)} (default)`], ...values.filter((value) => value !== usual).map((value) => [value, label(value)])]));
  else if (type === "boolean") control = input(name, { type: "checkbox", checked: usual });
  else if (type === "array") control = h("textarea", { name, rows: 2, placeholder: "One on each line" });
  else if (key === "since" || key === "until") control = input(name, { type: "date" });
  else control = input(name, { placeholder: usual, "data-number": type === "integer" || type === "number" });
  return field(label(key), control, schema.description);
}

/** Undefined for what was left as it was. What is not a number is sent as typed, for the daemon to judge. */
function valueOf(control) {
  if (control.type === "checkbox") return control.checked === control.defaultChecked ? undefined : control.checked;
  const text = control.value.trim();
  if (!text) return undefined;
  if (control.type === "textarea") return lines(text);
  return "number" in control.dataset && Number.isFinite(Number(text)) ? Number(text) : text;
}

const controlsOf = (form) => [...form.elements].filter((control) => control.name);

function crawlOf(form) {
  const crawl = { parameters: [], options: {} };
  for (const control of controlsOf(form)) {
    const [[name, option], value] = [control.name.split("."), valueOf(control)];
    if (value === undefined) continue;
    if (option) crawl.options[option] = value;
    else crawl[name] = name === "environment" ? "sandbox" : value;
  }
  return crawl;
}

/** Gives the problems that belong to no field. */
function showProblems(form, problems) {
  const homeless = [];
  for (const [key, problem] of Object.entries(problems)) {
    const control = controlsOf(form).find(({ name }) => key === name || key.startsWith(`${name}.`) || key.startsWith(`${name}[`));
    if (!control) homeless.push(`${key}: ${problem}`);
    else {
      mark(control, problem);
      control.closest("details")?.setAttribute("open", "");
    }
  }
  form.querySelector("[aria-invalid=true]")?.focus();
  return homeless;
}

function estimate({ max_cost: cost, total_spiders: spiders, dates, max_items }) {
  const budgets = { day: cost.daily_budget, month: cost.monthly_budget };
  return [
    h("p.price", cost.amount === null ? "No upper bound" : cost.amount ? `At most ${amount(cost.amount, cost.unit)}` : "Costs nothing"),
    h("p", sentence(cost.basis)),
    quiet(`${spiders === null ? "It repeats until it is stopped" : count(spiders, "spider")}, from ${when(dates.start_date)}.`,
      max_items > 0 && ` It stops at ${count(max_items, "item")}.`),
    Object.entries(budgets).map(([span, budget]) => budget != null && quiet(`The platform's budget is ${amount(budget, cost.unit)} a ${span}.`)),
  ];
}

export async function formPage(campaign) {
  const platforms = await get("/platforms");
  const platform = h("select", { name: "platform", onchange: showPlatform }, choices(platforms.map(({ name, title }) => [name, title]), "mastodon"));
  const strategy = h("select", { name: "strategy", onchange: showStrategy });
  const parameters = h("textarea", { name: "parameters", rows: 3, autocapitalize: "off" });
  const limit = input("max_items", { inputmode: "numeric", "data-number": true });
  const [options, outcome, submit] = [h("div.stack"), h("div.outcome", { "aria-live": "polite" }), h("button.primary")];
  const form = h("form.columns.form", { novalidate: true, onsubmit, oninput: forgetPrice },
    h("div.stack",
      card("What to collect",
        h("div.fields", field("Platform", platform), field("Strategy", strategy)), field("Targets", parameters), options),
      card("When",
        h("div.fields",
          field("Repeat every", input("period", { list: "periods", placeholder: "Run once" }), "Such as 15m, 6h or 1d. A repeat collects what is new."),
          field("Time zone", input("timezone", { value: "UTC", list: "zones" }), "For the dates in this form."),
          field("Start", input("start_date", { type: "datetime-local" }), "Now, if empty."),
          field("End", input("end_date", { type: "datetime-local" }), "No repeat starts after this.")),
        h("datalist", { id: "periods" }, choices(PERIODS.map((value) => [value, period(value)]))),
        h("datalist", { id: "zones" }, Intl.supportedValuesOf("timeZone").map((value) => h("option", { value })))),
      card("Name and limits",
        h("div.fields",
          field("Name", input("id"), "Made up for you, if empty."),
          field("Campaign", input("campaign_id", { value: campaign, placeholder: "default" }), "Groups crawls that belong together."),
          field("Limit on items", limit, "The crawl stops there. 0 means no limit.")),
        field("Also archive the pages that posts link to", input("follow_links", { type: "checkbox" })),
        field("Only a trial", input("environment", { type: "checkbox" }), "Runs once, for at most 100 items."))),
    h("section.card.cost", h("h2", "Cost"), outcome, submit));
  // A double click or a held key must not start what nobody has seen the price of.
  submit.onclick = (event) => event.detail < 2;
  form.onkeydown = (event) => !(event.repeat && event.key === "Enter");
  const chosen = () => platforms.find(({ name }) => name === platform.value);
  const hint = (control, text) => (control.parentNode.querySelector(".hint").textContent = text);
  const say = (...content) => outcome.replaceChildren(h("div.stack", content));
  let [priced, isBusy] = [null, false];

  function showPlatform() {
    strategy.replaceChildren(...choices(Object.keys(chosen().strategies).map((name) => [name, label(name)])));
    limit.placeholder = chosen().default_max_items || "No limit";
    hint(platform, chosen().has_credentials ? "A credential is set up." : "No credential is set up. Not every strategy needs one.");
    showStrategy();
  }

  function showStrategy() {
    const { summary, parameters: kind, options: schemas } = chosen().strategies[strategy.value];
    hint(strategy, summary);
    parameters.previousSibling.textContent = kind === "terms" ? "Search terms" : "Targets";
    hint(parameters, kind === "terms" ? "One on each line. A post must match them all, unless the option Match is any." : "One on each line: a tag, an @name, an id or a URL, as the strategy needs.");
    // What was typed survives a change of strategy: a date that went unnoticed would widen the crawl.
    const typed = new Map(controlsOf(form).map((control) => [control.name, control]));
    const fields = (isCommon) => Object.entries(schemas).filter(([key]) => COMMON_OPTIONS.includes(key) === isCommon).map(optionField);
    options.replaceChildren(h("div.fields", fields(true)), h("details", h("summary", "More options"), h("div.fields", fields(false))));
    for (const control of options.querySelectorAll("input")) {
      const old = typed.get(control.name);
      if (old && valueOf(old) !== undefined) Object.assign(control, { value: old.value, checked: old.checked });
    }
    forgetPrice();
  }

  function forgetPrice() {
    priced = null;
    submit.textContent = "Check the cost";
    say(quiet("Nothing starts until you have seen what it can cost."));
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    for (const control of controlsOf(form)) mark(control, control.validity.badInput && "the date is incomplete");
    if (form.querySelector("[aria-invalid=true]")) return showProblems(form, {});
    const crawl = crawlOf(form);
    const asked = JSON.stringify(crawl);
    isBusy = true;
    try {
      if (priced === asked) {
        const { id } = await post("/crawls", crawl);
        toast(`Started ${id}.`);
        location.hash = path`#/crawl/${id}`;
      } else {
        const plan = await post("/crawls?dry_run=true", crawl);
        if (asked !== JSON.stringify(crawlOf(form))) return;
        say(estimate(plan));
        priced = asked;
        submit.textContent = "Start the crawl";
      }
    } catch (error) {
      forgetPrice();
      const problems = error.code === "id_taken" ? { id: error.message } : (error.fields ?? {});
      const rest = Object.keys(problems).length ? showProblems(form, problems) : [error.message];
      say((rest.length ? rest : ["correct the marked fields, then check again"]).map((text) => h("p.note.bad", sentence(text))));
    } finally {
      isBusy = false;
    }
  }

  showPlatform();
  return [heading("New crawl", "Say what to collect and when. The daemon does the rest."), form];
}
