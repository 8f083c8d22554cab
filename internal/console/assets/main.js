import { watchButtons } from "./dialogs.js";
import { one } from "./dom.js";
import { keepCurrent } from "./refresh.js";
import { watchReports } from "./reports.js";
import { watchRows } from "./rows.js";
import { watchTicks } from "./selection.js";

document.addEventListener("click", ({ target }) => target.closest(".menu") || one(".menu")?.removeAttribute("open"));
document.addEventListener("keydown", ({ key }) => key === "Escape" && one(".menu")?.removeAttribute("open"));

watchButtons();
watchRows();
watchTicks();
watchReports();
keepCurrent();
