// The ticks in the queue. They live in the page, so a refresh clears them.

import { all, letters, number, one, onPress } from "./dom.js";

const boxes = () => all(".row > .tick input");
const matching = () => Number(one("main").dataset.matching);
const takesAll = () => "all" in one("#selection").dataset;

// selection returns what a button acts on: the letter that it is in, else the ticks.
export function selection(button) {
  const letter = button.closest("[data-id]");
  if (letter) return { count: 1, filter: { ids: [letter.dataset.id], status: "all" } };
  const filter = JSON.parse(one("main").dataset.filter);
  if (takesAll()) return { count: matching(), filter };
  const ids = boxes().filter((box) => box.checked).map((box) => box.value);
  return { count: ids.length, filter: { ids, status: filter.status } };
}

function show() {
  const ticked = boxes().filter((box) => box.checked).length;
  const count = takesAll() ? matching() : ticked;
  one("#selection").classList.toggle("active", count > 0);
  one("#selected").textContent = count ? `${takesAll() ? "All " : ""}${number(count)} selected` : letters(matching());
  one("#select-all").hidden = count === matching();
  one("#select-none").hidden = count === 0;
  Object.assign(one("#tick-page"), { checked: ticked === boxes().length, indeterminate: ticked > 0 && ticked < boxes().length });
  for (const button of all("#selection .button")) button.disabled = count === 0;
}

function tick(some, checked, everything = false) {
  for (const box of some) box.checked = checked;
  one("#selection").toggleAttribute("data-all", everything);
  show();
}

export function watchTicks() {
  let last;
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
