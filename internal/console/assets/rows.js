// The queue's filters, expanding rows and keys.

import { getPage, pageJob } from "./api.js";
import { all, element, one } from "./dom.js";

async function expand(row) {
  const space = one(".expanded", row);
  if (one(".detail", space)) return;
  try {
    space.replaceChildren(one(".detail", await getPage(`${pageJob}/letters/${encodeURIComponent(row.dataset.id)}/detail`)));
  } catch (error) {
    space.replaceChildren(element("p", "callout bad", `${error.message} Close the row and open it to try again.`));
  }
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
  document.addEventListener("change", ({ target }) => byPointer && target.matches("#filters select") && target.form.requestSubmit());
  document.addEventListener("formdata", dropEmptyFields);
  document.addEventListener("toggle", ({ target }) => target.matches(".row > details[open]") && expand(target.parentElement), true);
  document.addEventListener("keydown", onKey);
}
