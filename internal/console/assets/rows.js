// The queue's filters, expanding rows and keys.

import { getPage, pageJob } from "./api.js";
import { all, element, one, t } from "./dom.js";

// opened has the ids of the rows that are open, which a refresh opens again.
const opened = new Set();

// showOwnRow scrolls a payload to the row that its letter is about, or else to the field at fault.
function showOwnRow(within) {
  const line = one(".payload .own", within) ?? one(".payload .at-fault", within);
  if (line) line.parentElement.scrollTop = line.offsetTop - 3 * line.offsetHeight;
}

async function expand(row) {
  const space = one(".expanded", row);
  if (one(".detail", space)) return;
  try {
    space.replaceChildren(one(".detail", await getPage(`${pageJob}/letters/${encodeURIComponent(row.dataset.id)}/detail`)));
    showOwnRow(space);
  } catch (error) {
    space.replaceChildren(element("p", "callout bad", `${error.message} ${t("Close the row and open it to try again.")}`));
  }
}

function onToggle({ target }) {
  if (!target.matches(".row > details")) return;
  const row = target.parentElement;
  if (!target.open) return opened.delete(row.dataset.id);
  opened.add(row.dataset.id);
  expand(row);
}

function reopen() {
  for (const row of all(".row")) if (opened.has(row.dataset.id)) one("details", row).open = true;
  showOwnRow(document);
}

// dropEmptyFields keeps the URL short enough to paste.
function dropEmptyFields({ target, formData }) {
  if (target.id !== "filters") return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}

function onKey(event) {
  const typing = event.target.closest("input:not([type=checkbox]), select, textarea, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !one("#filters")) return;
  const rows = all(".row");
  const at = rows.indexOf(event.target.closest(".row"));
  const focusRow = (index) => rows[index]?.querySelector("summary").focus();
  const act = {
    "/": () => one("#search").focus(),
    j: () => focusRow(at + 1),
    k: () => focusRow(at - 1),
    x: () => rows[at]?.querySelector(".tick input").click(),
  }[event.key];
  if (act) {
    event.preventDefault();
    act();
  }
}

export function watchRows() {
  // Arrow keys change a closed list at each press, so only a pointer's choice applies at once.
  let byPointer = false;
  document.addEventListener("pointerdown", () => (byPointer = true));
  document.addEventListener("keydown", () => (byPointer = false));
  document.addEventListener("change", ({ target }) => {
    if (!target.matches("#filters select")) return;
    // A cause has one table, stage and code, so it would match nothing under another.
    one("[name=cause]", target.form)?.remove();
    if (byPointer) target.form.requestSubmit();
  });
  document.addEventListener("formdata", dropEmptyFields);
  document.addEventListener("toggle", onToggle, true);
  document.addEventListener("refreshed", reopen);
  document.addEventListener("keydown", onKey);
  showOwnRow(document);
}
