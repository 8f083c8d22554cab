// The ticks in the queue. A refresh keeps those whose letters still have the same status.

import { all, letters, number, one, onPress, t } from "./dom.js";

// ticked has the status of each ticked letter, by its id.
const ticked = new Map();

const boxes = () => all(".row > .tick input");
const statusOf = (box) => box.closest(".row").dataset.status;
const matching = () => Number(one("main").dataset.matching);
export const takesAll = () => Boolean(one("#selection[data-all]"));

// selection returns what a button acts on: the letter that it is in, else the ticks. Its filter takes each letter only
// as the page shows it, so that an action leaves alone what someone else has dealt with since.
export function selection(button) {
  const letter = button.closest("[data-id]");
  if (letter) {
    const { id, status } = letter.dataset;
    return { count: 1, statuses: { [status]: 1 }, filter: { ids: [id], status }, release() {} };
  }
  const page = one("main").dataset;
  const filter = JSON.parse(page.filter);
  const release = () => tick(boxes(), false);
  if (takesAll()) return { count: matching(), statuses: JSON.parse(page.statuses), filter, release };
  const statuses = {};
  for (const status of ticked.values()) statuses[status] = (statuses[status] ?? 0) + 1;
  const own = { ids: [...ticked.keys()], status: Object.keys(statuses).join(), as_of: filter.as_of };
  return { count: ticked.size, statuses, filter: own, release };
}

function show() {
  const count = takesAll() ? matching() : ticked.size;
  const label = takesAll() ? t("All {0} selected", number(count)) : t("{0} selected", number(count));
  one("#selection").classList.toggle("active", count > 0);
  one("#selected").textContent = count ? label : letters(matching());
  one("#select-all").hidden = count === matching();
  one("#select-none").hidden = count === 0;
  const wholePage = ticked.size === boxes().length;
  Object.assign(one("#tick-page"), { checked: wholePage, indeterminate: ticked.size > 0 && !wholePage });
  for (const button of all("#selection .button")) button.disabled = count === 0;
}

function tick(some, checked, everything = false) {
  for (const box of some) box.checked = checked;
  ticked.clear();
  for (const box of boxes()) if (box.checked) ticked.set(box.value, statusOf(box));
  if (!one("#selection")) return;
  one("#selection").toggleAttribute("data-all", everything);
  show();
}

export function watchTicks() {
  let last;
  document.addEventListener("refreshed", () => tick(boxes().filter((box) => ticked.get(box.value) === statusOf(box)), true));
  document.addEventListener("click", ({ target, shiftKey }) => {
    if (target.id === "tick-page") return tick(boxes(), target.checked);
    const here = boxes().indexOf(target);
    if (here < 0) return;
    const from = shiftKey && last?.isConnected ? boxes().indexOf(last) : here;
    tick(boxes().slice(Math.min(from, here), Math.max(from, here) + 1), target.checked);
    last = target;
  });
  // Each of these hides its own button, so the focus needs somewhere to go.
  onPress("select-all", () => {
    tick(boxes(), true, true);
    one("#select-none").focus();
  });
  onPress("select-none", () => {
    tick(boxes(), false);
    one("#tick-page").focus();
  });
}
