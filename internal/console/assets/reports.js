// Shows how an action is going and how it ended, in the tray or inside a dialog.

import { get, pageJob, post } from "./api.js";
import { all, element, letters, number, one, onPress, prose, t } from "./dom.js";
import { previews } from "./previews.js";
import { refresh } from "./refresh.js";
import { takesAll } from "./selection.js";

const icons = { good: "check", warn: "alert", bad: "alert", "": "info" };
const names = { replay: t("Replay"), ignore: t("Ignore"), export: t("Export"), purge: t("Purge"), erase: t("Erase") };

// A Chinese sentence may begin with a field's name, which keeps its case.
export const sentence = (text) => (document.documentElement.lang === "en" ? text.charAt(0).toUpperCase() + text.slice(1) : text);

export const newReport = () => one("#report").content.firstElementChild.cloneNode(true);

// addToTray makes room by dropping the reports that have ended well.
export function addToTray() {
  for (const old of all("#tray .report.good")) old.remove();
  const report = newReport();
  report.role = "status";
  return one("#tray").appendChild(report);
}

export function tell(report, { tone = "", title, text = "", lines = [], rows = [], running = false, cancellable = false }) {
  report.className = `report ${tone}`;
  report.toggleAttribute("data-running", running);
  report.ariaBusy = String(running);
  one("use", report).setAttribute("href", `/assets/icons.svg#${icons[tone]}`);
  one("b", report).textContent = title;
  one("p", report).replaceChildren(...prose(text));
  one("ul", report).replaceChildren(...lines.map((line) => element("li", "", ...line)));
  one(".previews", report).replaceChildren(...rows);
  one("progress", report).hidden = !running;
  one("[data-do=cancel-task]", report).hidden = !cancellable;
  one("[data-do=dismiss-report]", report).hidden = running;
  return report;
}

// wentWell is for a task that has dealt with all of its letters, and with at least one.
export function wentWell({ state, action, result }) {
  const hasEffect = (action === "replay" ? result?.replayed : result?.done) > 0;
  return state === "done" && hasEffect && result.done >= result.selected && !result.failing && !result.skipped;
}

function describeRunning(task, name) {
  const mine = task.who === document.body.dataset.who;
  const title = mine ? t("{0} in progress", name) : t("{0} in progress, started by {1}", name, task.who);
  const text = task.result ? t("Done: {0} of {1}", number(task.result.done), letters(task.result.selected)) : t("Starting…");
  return { title, text, running: true, cancellable: mine || "operator" in document.body.dataset };
}

function titleOf({ state, result }, name) {
  if (state === "failed") return t("{0} did not finish", name);
  if (state === "cancelled") return t("{0} cancelled", name);
  return result.done ? t("{0} finished", name) : t("{0} found nothing to do", name);
}

// A row's own error has a code. Its backticks stay, since they may be part of a statement to run.
function describeProblem({ code, count, message }) {
  const times = count > 1 ? `${number(count)} × ` : "";
  return code ? [element("span", "tag", code), times, message] : [times, ...prose(message)];
}

// describe takes how many letters the page has counted, if this page has started the task.
function describe(task, counted = 0) {
  const { selected = 0, left_alone: leftAlone = 0, dry_run: dryRun, problems } = task.result ?? {};
  const name = dryRun ? t("Dry run") : names[task.action];
  if (task.state === "running") return describeRunning(task, name);
  const lines = (problems ?? []).map(describeProblem);
  const changed = task.state === "done" ? counted - selected - leftAlone : 0;
  if (changed > 0) lines.push([t("Left alone: {0} that someone or the job changed after this page was loaded.", letters(changed))]);
  const text = sentence([task.summary, task.error].filter(Boolean).join(": "));
  const tone = wentWell(task) && changed <= 0 ? "good" : task.state === "failed" ? "bad" : "warn";
  return { tone, title: titleOf(task, name), text, lines, rows: previews(task.result ?? {}) };
}

// follow shows a task until it ends, and returns it then. It returns null if the task was lost from sight.
export async function follow(task, report, counted) {
  report.dataset.task = task.id;
  try {
    for (;;) {
      tell(report, describe(task, counted));
      if (task.state !== "running") return task;
      if (task.result) Object.assign(one("progress", report), { max: task.result.selected || 1, value: task.result.done });
      task = await get(`${pageJob}/tasks/${task.id}?wait=500ms`);
    }
  } catch (error) {
    const text = `${error.message} ${t("The Activity page shows how far it came.")}`;
    tell(report, { tone: "bad", title: t("The action's progress is unknown"), text });
    return null;
  }
}

// followInTray refreshes the page after a task that may have changed it. It does not while all that match are selected,
// since a refresh would change what that means.
export async function followInTray(task, counted) {
  const ended = await follow(task, addToTray(), counted);
  if (ended && ended.action !== "export" && !ended.result?.dry_run && !takesAll()) await refresh();
}

export const cancel = (report) => post(`${pageJob}/tasks/${report.dataset.task}/cancel`);

export async function watchReports() {
  onPress("dismiss-report", (button) => button.closest(".report").remove());
  onPress("cancel-task", (button) => {
    const report = button.closest(".report");
    cancel(report).catch((error) => tell(addToTray(), { tone: "bad", title: t("The action was not cancelled"), text: error.message }));
  });
  if (!pageJob) return;
  // Tasks outlive the page that started them. If they cannot be listed, the page's own polling says why.
  const { tasks } = await get(`${pageJob}/tasks`).catch(() => ({ tasks: [] }));
  for (const task of tasks) if (task.state === "running") followInTray(task);
}
