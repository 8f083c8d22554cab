import { watchButtons } from "./dialogs.js";
import { one, onPress } from "./dom.js";
import { keepCurrent } from "./refresh.js";
import { watchReports } from "./reports.js";
import { watchRows } from "./rows.js";
import { watchTicks } from "./selection.js";
import { watchFinder } from "./trace.js";

document.addEventListener("click", ({ target }) => target.closest(".menu") || one(".menu")?.removeAttribute("open"));
document.addEventListener("keydown", ({ key }) => key === "Escape" && one(".menu")?.removeAttribute("open"));

onPress("language", ({ lang }) => {
  document.cookie = `spillway_language=${lang}; path=/; max-age=31536000; samesite=lax`;
  location.reload();
});

watchButtons();
watchRows();
watchTicks();
watchReports();
watchFinder();
keepCurrent();
