// Shows how an action is going and how it ended, in the tray or inside a dialog.

import { get, pageJob, post } from "./api.js";
import { all, element, letters, number, one, onPress, prose } from "./dom.js";
import { refresh } from "./refresh.js";

const icons = { good: "check", warn: "alert", bad: "alert", "": "info" };
const names = { replay: "Retry", ignore: "Ignore", export: "Export", purge: "Purge", erase: "Erase" };
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const newReport = () => one("#report").content.firstElementChild.cloneNode(true);

// addToTray makes room by dropping the reports that have ended well.
export function addToTray() {
  for (const old of all("#tray .report.good")) old.remove();
  const report = newReport();
  report.role = "status";
  return one("#tray").appendChild(report);
}

export function tell(report, { tone = "", title, text = "", lines = [], running = false, cancellable = false }) {
  report.className = `report ${tone}`;
  report.toggleAttribute("data-running", running);
  report.ariaBusy = String(running);
  one("use", report).setAttribute("href", `/assets/icons.svg#${icons[tone]}`);
  one("b", report).textContent = title;
  one("p", report).replaceChildren(...prose(text));
  one("ul", report).replaceChildren(...lines.map((line) => element("li", "", ...line)));
  one("progress", report).hidden = !running;
  one("[data-do=cancel-task]", report).hidden = !cancellable;
  one("[data-do=dismiss-report]", report).hidden = running;
  return report;
}

export const wentWell = (task) => task.state === "done" && !task.result.failing && !task.result.skipped;

function describe(task) {
  const { done = 0, selected = 0, dry_run: dryRun, problems } = task.result ?? {};
  const name = dryRun ? "Dry run" : names[task.action];
  const mine = task.who === document.body.dataset.who;
  if (task.state === "running") {
    const title = `${name} in progress${mine ? "" : `, by ${task.who}`}`;
    const text = task.result ? `${number(done)} of ${letters(selected)}` : "Starting…";
    return { title, text, running: true, cancellable: mine || "operator" in document.body.dataset };
  }
  const lines = (problems ?? []).map(({ code, count, message }) => [
    ...(code ? [element("span", "tag", code)] : []), count > 1 ? `${number(count)} like this: ` : "", ...prose(message),
  ]);
  const text = sentence([task.summary, task.error].filter(Boolean).join(": "));
  const tone = wentWell(task) ? "good" : task.state === "failed" ? "bad" : "warn";
  return { tone, title: `${name} ${task.state === "done" ? "finished" : task.state}`, text, lines };
}

// follow shows a task until it ends, and returns it then. It returns null if the task was lost from sight.
export async function follow(task, report) {
  report.dataset.task = task.id;
  try {
    for (;;) {
      tell(report, describe(task));
      if (task.state !== "running") return task;
      if (task.result) Object.assign(one("progress", report), { max: task.result.selected || 1, value: task.result.done });
      task = await get(`${pageJob}/tasks/${task.id}?wait=500ms`);
    }
  } catch (error) {
    tell(report, { tone: "bad", title: "Lost sight of the action", text: `${error.message} See Activity for how far it came.` });
    return null;
  }
}

// followInTray refreshes the page after a task that may have changed it.
export async function followInTray(task) {
  const ended = await follow(task, addToTray());
  const untouched = !one("#selection.active") || one("#selection").dataset.usedBy === task.id;
  if (ended && ended.action !== "export" && !ended.result?.dry_run && untouched) await refresh();
}

export const cancel = (report) => post(`${pageJob}/tasks/${report.dataset.task}/cancel`);

export async function watchReports() {
  onPress("dismiss-report", (button) => button.closest(".report").remove());
  onPress("cancel-task", (button) => {
    const report = button.closest(".report");
    cancel(report).catch((error) => tell(addToTray(), { tone: "bad", title: "Not cancelled", text: error.message }));
  });
  if (!pageJob) return;
  // Tasks outlive the page that started them. If they cannot be listed, the page's own polling says why.
  const { tasks } = await get(`${pageJob}/tasks`).catch(() => ({ tasks: [] }));
  for (const task of tasks) if (task.state === "running") followInTray(task);
}
