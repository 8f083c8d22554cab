// Asks before each action, and then starts it.

import { get, pageJob, post } from "./api.js";
import { element, letters, one, onPress, prose, sleep } from "./dom.js";
import { refresh } from "./refresh.js";
import { addToTray, cancel, follow, followInTray, newReport, tell, wentWell } from "./reports.js";
import { selection } from "./selection.js";

const showIn = (form, report) => one(".outcome", form).replaceChildren(report);
const showError = (form, error) => showIn(form, tell(newReport(), { tone: "bad", title: "That did not work", text: error.message }));

// dropDryRun stops a dry run whose answer nobody is waiting for. If that fails, it ends by itself.
function dropDryRun(form) {
  const running = one(".report[data-running][data-task]", form);
  if (running) cancel(running).catch(() => {});
  one(".outcome", form).replaceChildren();
}

// ask opens a dialog, which stays open with the error if confirm fails.
function ask(name, subject, confirm) {
  const dialog = one(`#${name}-dialog`);
  const form = one("form", dialog);
  const button = one("[data-confirm]", form);
  form.reset();
  one("[data-subject]", form).replaceChildren(...subject);
  button.disabled = false;
  dialog.onclose = () => dialog.open || dropDryRun(form);
  form.oninput = () => dropDryRun(form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    dropDryRun(form);
    try {
      await confirm(form.elements);
      dialog.close();
    } catch (error) {
      showError(form, error);
      button.disabled = false;
    }
  };
  dropDryRun(form);
  dialog.showModal();
  return form;
}

async function start(action, body) {
  const task = await post(`${pageJob}/${action}`, body);
  one("#selection")?.setAttribute("data-used-by", task.id);
  followInTray(task);
}

// offerDryRun calls passed when what the form holds has been tried and would be written.
function offerDryRun(form, body, passed = () => {}) {
  one("[data-do=dry-run]", form).onclick = async () => {
    if (!form.reportValidity()) return;
    dropDryRun(form);
    const report = tell(newReport(), { title: "Dry run in progress", running: true });
    showIn(form, report);
    try {
      const task = await post(`${pageJob}/replay`, { ...body(form.elements), dry_run: true, rate: 0 });
      const following = follow(task, report);
      if (!report.isConnected) await cancel(report);
      const ended = await following;
      if (report.isConnected && ended && wentWell(ended) && ended.result.replayed > 0) passed();
    } catch (error) {
      if (report.isConnected) showError(form, error);
    }
  };
}

function retry(button) {
  const { count, filter } = selection(button);
  const body = ({ set, patch, rate, force }) => ({
    filter, set: set.value.split("\n").filter((line) => line.trim()), patch: patch.value.trim(),
    rate: Number(rate.value), force: force.checked,
  });
  offerDryRun(ask("retry", [letters(count)], (fields) => start("replay", body(fields))), body);
}

function ignore(button) {
  const { count, filter } = selection(button);
  ask("ignore", [letters(count)], ({ reason }) => start("ignore", { filter, reason: reason.value }));
}

async function edit(button) {
  const { filter } = selection(button);
  let letter;
  try {
    letter = await get(`${pageJob}/letters/${encodeURIComponent(filter.ids[0])}`);
  } catch (error) {
    return tell(addToTray(), { tone: "bad", title: "The letter cannot be opened", text: error.message });
  }
  const body = ({ payload, force }) => ({ filter, payload: payload.value, encoding: letter.encoding, force: force.checked });
  const form = ask("edit", prose(letter.error_message), (fields) => start("replay", body(fields)));
  const replay = one("[data-confirm]", form);
  form.elements.payload.value = letter.payload;
  one("[data-encoding]", form).textContent = letter.encoding === "base64" ? ", in base64" : "";
  one("[data-do=indent]", form).hidden = !isJSON(letter.payload);
  replay.disabled = true;
  form.oninput = () => {
    replay.disabled = true;
    dropDryRun(form);
  };
  offerDryRun(form, body, () => (replay.disabled = false));
}

function isJSON(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

// indent moves only white space. Parsing and printing would round long numbers.
function indent(button) {
  const area = button.form.elements.payload;
  if (!isJSON(area.value)) return showError(button.form, new Error("The payload is not JSON as it stands."));
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(Math.min(depth, 20));
  area.value = area.value.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if ("{[,".includes(token)) return token + newLine();
    if ("}]".includes(token)) return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
  area.dispatchEvent(new Event("input", { bubbles: true }));
}

// exportLetters submits a form, so that the browser streams the file to disk and not through memory.
function exportLetters(button) {
  const { count, filter: { ids = [], ...rest } } = selection(button);
  ask("export", [letters(count)], async ({ format }) => {
    const known = new Set((await get(`${pageJob}/tasks`)).tasks.map((task) => task.id));
    const fields = [...Object.entries({ ...rest, format: format.value }), ...ids.map((id) => ["id", id])];
    const inputs = fields.map(([name, value = ""]) => Object.assign(element("input", ""), { type: "hidden", name, value }));
    const form = Object.assign(element("form", "", ...inputs), { method: "post", action: `${pageJob}/export` });
    document.body.append(form);
    form.submit();
    form.remove();
    followExport(known);
  });
}

// followExport is a courtesy: the browser shows the download in any case.
async function followExport(known) {
  for (let tries = 0; tries < 20; tries++) {
    await sleep(250);
    const { tasks } = await get(`${pageJob}/tasks`).catch(() => ({ tasks: [] }));
    const task = tasks.find(({ id, action, who }) => action === "export" && who === document.body.dataset.who && !known.has(id));
    if (task) return followInTray(task);
  }
}

function control(action, title, body) {
  return ({ dataset: { job, name } }) =>
    ask(action, [name], async (fields) => {
      const { message, warnings } = await post(`${job}/${action}`, body(fields));
      tell(addToTray(), { tone: warnings?.length ? "warn" : "good", title, text: message, lines: (warnings ?? []).map(prose) });
      refresh();
    });
}

export function watchButtons() {
  onPress("retry", retry);
  onPress("ignore", ignore);
  onPress("edit", edit);
  onPress("indent", indent);
  onPress("export", exportLetters);
  onPress("pause", control("pause", "Paused", () => ({})));
  onPress("resume", control("resume", "Resumed", (fields) => ({ reset_budget: fields.reset_budget.checked })));
  onPress("close-dialog", (button) => button.closest("dialog").close());
}
