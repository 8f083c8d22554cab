// The search box of "Find a row".

import { one } from "./dom.js";

export function watchFinder() {
  const form = one("#finder");
  if (!form) return;
  const showExample = () => (form.elements.text.placeholder = form.elements.by.selectedOptions[0].dataset.example);
  showExample();
  form.elements.by.addEventListener("change", showExample);
  form.addEventListener("submit", () => (one("#searching").hidden = false));
  addEventListener("pageshow", () => (one("#searching").hidden = true));
}
