// Pieces that several pages use.

import { h } from "./dom.js";
import { number, sentence } from "./words.js";

export const pill = (text, tone) => h(`span.pill.${tone}`, text);
export const quiet = (...text) => h("p.quiet", text);
export const card = (title, ...content) => h("section.card", h("h2", title), content);

export const heading = (title, about, ...actions) =>
  h("header.heading", h("div", h("h1", title), quiet(about)), h("div.actions", actions));

export const figures = (named) =>
  h("dl.figures", Object.entries(named).map(([name, value]) => h("div", h("dt", name), h("dd", number(value)))));

export const facts = (named) =>
  h("dl.facts", Object.entries(named).map(([name, value]) => value != null && [h("dt", name), h("dd", value)]));

export const table = (name, columns, rows) =>
  h("div.scroll", { tabindex: 0, role: "group", "aria-label": name },
    h("table",
      h("thead", h("tr", columns.map((column) => h("th", { scope: "col" }, column)))),
      h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))))));

export function field(title, control, hint) {
  const id = (control.id = `field-${control.name}`);
  control.setAttribute("aria-describedby", `${id}-error ${id}-hint`);
  const name = h("label", { for: id }, title);
  const notes = [h("p.error", { id: `${id}-error` }), h("p.hint", { id: `${id}-hint` }, hint)];
  return control.type === "checkbox" ? h("div.field.check", control, name, notes) : h("div.field", name, control, notes);
}

/** Puts a problem beside a field's control, or with no problem takes it away. */
export function mark(control, problem) {
  control.setAttribute("aria-invalid", Boolean(problem));
  control.closest(".field").querySelector(".error").textContent = problem ? sentence(problem) : "";
}

let toastTimer;

export function toast(text) {
  const place = document.getElementById("toast");
  place.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => place.replaceChildren(), 5000);
}

/** Asks before an action, and stays open with the reason if that fails. `act` gets the form and says what it did. */
export function ask({ title, content, verb, danger, act }) {
  const problem = h("p.error", { role: "alert" });
  const confirm = h(danger ? "button.danger" : "button.primary", verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h("form", { onsubmit }, h("h2", title), content, problem, h("div.actions", cancel, confirm));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);

  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      toast(await act(form.elements));
      dialog.close();
      dispatchEvent(new Event("changed"));
    } catch (error) {
      problem.textContent = sentence(error.message);
      confirm.disabled = false;
    }
  }

  document.body.append(dialog);
  dialog.showModal();
}
