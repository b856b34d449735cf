// The SPARQL box.

import { get, send } from "./api.js";
import { h, outside } from "./dom.js";
import { card, field, heading, mark, quiet, table } from "./parts.js";
import { count, number } from "./words.js";

const ROWS_SHOWN = 500;
const CHARACTERS_SHOWN = 100_000;
const RESULTS = "application/sparql-results+json";

const term = (value) => (value?.type === "uri" || /^https?:\S+$/.test(value?.value) ? outside(value.value) : String(value?.value ?? ""));

async function result(reply) {
  if (!reply.headers.get("Content-Type").includes("json")) {
    const text = await reply.text();
    return [h("pre", text.slice(0, CHARACTERS_SHOWN)), text.length > CHARACTERS_SHOWN && quiet("Only the beginning is shown.")];
  }
  const { head, results, boolean } = await reply.json();
  if (!results) return h("p.price", boolean ? "Yes" : "No");
  const rows = results.bindings;
  if (!rows.length) return quiet("Nothing matches.");
  return [
    quiet(count(rows.length, "row"), rows.length > ROWS_SHOWN && `, of which the first ${number(ROWS_SHOWN)} are shown`),
    table("Result", head.vars, rows.slice(0, ROWS_SHOWN).map((row) => head.vars.map((name) => term(row[name])))),
  ];
}

export async function queryPage() {
  const { prefixes, queries } = await get("/dashboard/queries.json");
  const choose = () => (box.value = `${prefixes}\n${queries[examples.value]}`);
  const examples = h("select", { name: "example", onchange: choose }, Object.keys(queries).map((title) => h("option", title)));
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  const box = h("textarea.code", { name: "query", rows: 14, spellcheck: "false", autocapitalize: "off", onkeydown });
  const answer = h("div", { "aria-live": "polite" });
  const form = h("form.card", { onsubmit }, field("Example", examples), field("SPARQL", box, "Ctrl+Enter runs it."), h("p", h("button.primary", "Run the query")));
  let latest;

  async function onsubmit(event) {
    event.preventDefault();
    latest = event;
    mark(box, null);
    answer.replaceChildren(quiet("Running…"));
    try {
      const headers = { "Content-Type": "application/sparql-query", Accept: `${RESULTS}, text/turtle;q=0.9` };
      const reply = await send("POST", "/sparql", { headers, body: box.value });
      const pending = reply.headers.has("Triples-Pending") && h("p.note.warn", "Some triples are still on their way to the store.");
      const shown = card("Result", pending, await result(reply));
      if (latest === event) answer.replaceChildren(shown);
    } catch (error) {
      if (latest !== event) return;
      answer.replaceChildren();
      mark(box, error.message);
      box.focus();
    }
  }

  choose();
  return [heading("Query", "Ask about everything that the crawls have collected."), form, answer];
}
