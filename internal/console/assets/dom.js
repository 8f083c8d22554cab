// What the other scripts share. They put text into a page only as text.

import translations from "./translations.js";

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export const number = (n) => n.toLocaleString("en-US");
// t translates a text, and puts the values in place of {0}, {1} and so on.
export const t = (english, ...values) => (translations[english] ?? english).replace(/\{(\d)(?::t)?}/g, (_, i) => values[i]);
export const letters = (n) => (n === 1 ? t("{0} letter", 1) : t("{0} letters", number(n)));
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content);
  return made;
}

// prose shows what stands between backticks as code.
export function prose(text) {
  const pieces = text.split("`");
  return pieces.length % 2 ? pieces.map((piece, i) => (i % 2 ? element("code", "", piece) : piece)) : [text];
}

// onPress handles the buttons marked data-do="name", now and after any refresh.
export function onPress(name, handle) {
  document.addEventListener("click", (event) => {
    const button = event.target.closest(`[data-do="${name}"]`);
    if (button) handle(button);
  });
}
