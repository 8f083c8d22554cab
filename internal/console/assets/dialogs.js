// Asks before each action, and then starts it.

import { get, pageJob, post } from "./api.js";
import { element, letters, number, one, onPress, prose, sleep, t } from "./dom.js";
import { indented, isJSON, readable } from "./editor.js";
import { ask, dropDryRun, reveal, showError, showIn, watchModals } from "./modal.js";
import { refresh } from "./refresh.js";
import { offerRepairs, repairsIn, watchRepairs } from "./repairs.js";
import { addToTray, cancel, follow, followInTray, newReport, sentence, tell, wentWell } from "./reports.js";
import { selection } from "./selection.js";

async function start(action, chosen, body) {
  const task = await post(`${pageJob}/${action}`, { filter: chosen.filter, ...body });
  chosen.release();
  followInTray(task, chosen.count);
}

// offerDryRun calls passed when what the form holds has been tried and would be written.
function offerDryRun(form, chosen, body, passed = () => {}) {
  one("[data-do=dry-run]", form).onclick = async () => {
    if (!form.reportValidity()) return;
    dropDryRun(form);
    const report = tell(newReport(), { title: t("Dry run in progress"), running: true });
    showIn(form, report);
    try {
      const task = await post(`${pageJob}/replay`, { filter: chosen.filter, ...body(form.elements), dry_run: true, rate: 0 });
      const following = follow(task, report, chosen.count);
      if (!report.isConnected) await cancel(report);
      const ended = await following;
      if (!report.isConnected) return;
      reveal(form);
      if (ended && wentWell(ended)) passed();
    } catch (error) {
      if (report.isConnected) showError(form, error);
    }
  };
}

// replayCautions says what becomes of the selected letters that are not pending.
function replayCautions({ ignored = 0, superseded = 0, replayed = 0, rolled_back: rolledBack = 0 }) {
  return [
    ignored && t("This includes {0} that someone has ignored. Ignored letters are written too.", letters(ignored)),
    superseded && t("This includes {0} that newer data has overwritten. Only Force writes those.", letters(superseded)),
    replayed + rolledBack && t("This includes {0} that cannot be replayed again. Those are left alone.", letters(replayed + rolledBack)),
  ].filter(Boolean);
}

function replay(button) {
  const chosen = selection(button);
  const body = ({ patch, rate, force }) => ({
    set: repairsIn(patch.form), patch: patch.value.trim(), rate: Number(rate.value), force: force.checked,
  });
  const question = { subject: [t("Replay {0}?", letters(chosen.count))], cautions: replayCautions(chosen.statuses) };
  const form = ask("replay", question, (fields) => start("replay", chosen, body(fields)));
  offerDryRun(form, chosen, body);
  offerRepairs(form, chosen.filter);
}

function ignore(button) {
  const chosen = selection(button);
  const others = chosen.count - (chosen.statuses.pending ?? 0);
  const cautions = others ? [t("Only pending letters can be ignored. The others ({0}) are left alone.", number(others))] : [];
  const question = { subject: [t("Ignore {0}?", letters(chosen.count))], cautions };
  ask("ignore", question, ({ reason }) => start("ignore", chosen, { reason: reason.value }));
}

async function edit(button) {
  const chosen = selection(button);
  let letter;
  try {
    letter = await get(`${pageJob}/letters/${encodeURIComponent(chosen.filter.ids[0])}`);
  } catch (error) {
    return tell(addToTray(), { tone: "bad", title: t("The letter cannot be opened"), text: error.message });
  }
  const cautions = replayCautions(chosen.statuses);
  if (letter.source_rows > 1) {
    cautions.push(t("Only row {0} of the {1} rows in this message is replayed.", letter.source_index + 1, letter.source_rows));
  }
  if (button.closest("[data-encoded]")) {
    cautions.push(t("In this message a decimal may be base64 text, and a date may be a number. To type such a value plainly, cancel and choose Replay."));
  }
  const body = ({ payload, force }) => ({ payload: payload.value, encoding: letter.encoding, force: force.checked });
  const form = ask("edit", { subject: [letter.error_message], cautions }, (fields) => start("replay", chosen, body(fields)));
  const confirm = one("[data-confirm]", form);
  form.elements.payload.value = isJSON(letter.payload) ? readable(letter.payload) : letter.payload;
  showRow(form.elements.payload);
  one("[for=payload]", form).textContent = letter.encoding === "base64" ? t("Payload, in base64") : t("Payload");
  one("[data-do=indent]", form).hidden = !isJSON(letter.payload);
  confirm.disabled = true;
  form.oninput = () => {
    confirm.disabled = true;
    dropDryRun(form);
  };
  offerDryRun(form, chosen, body, () => (confirm.disabled = false));
}

// showRow passes over the schema of Kafka Connect's envelope, which comes first and is long.
function showRow(area) {
  const start = /^\s*{\s*"schema"/.test(area.value) ? area.value.lastIndexOf('"payload"') : -1;
  if (start < 0) return;
  area.setSelectionRange(start, start);
  area.scrollTop = area.scrollHeight;
}

function indent(button) {
  const area = button.form.elements.payload;
  if (!isJSON(area.value)) return showError(button.form, new Error(t("The payload is not valid JSON.")));
  area.value = indented(area.value);
  button.form.dispatchEvent(new Event("input"));
}

// exportLetters submits a form, so that the browser streams the file to disk and not through memory.
function exportLetters(button) {
  const { count, filter: { ids = [], ...rest } } = selection(button);
  ask("export", { subject: [t("Export {0}?", letters(count))] }, async ({ format }) => {
    const known = new Set((await get(`${pageJob}/tasks`)).tasks.map((task) => task.id));
    const fields = [...Object.entries({ ...rest, format: format.value }), ...ids.map((id) => ["id", id])];
    const inputs = fields.map(([name, value = ""]) => Object.assign(element("input", ""), { type: "hidden", name, value }));
    const form = Object.assign(element("form", "", ...inputs), { method: "post", action: `${pageJob}/export` });
    document.body.append(form);
    form.submit();
    form.remove();
    followExport(known, count);
  });
}

// followExport is a courtesy: the browser shows the download in any case.
async function followExport(known, count) {
  for (let tries = 0; tries < 20; tries++) {
    await sleep(250);
    const { tasks } = await get(`${pageJob}/tasks`).catch(() => ({ tasks: [] }));
    const task = tasks.find(({ id, action, who }) => action === "export" && who === document.body.dataset.who && !known.has(id));
    if (task) return followInTray(task, count);
  }
}

function control(action, question, done, body) {
  return ({ dataset: { job, name } }) =>
    ask(action, { subject: [question(name)] }, async (fields) => {
      const { changed, message, warnings } = await post(`${job}/${action}`, body(fields));
      const tone = changed && !warnings.length ? "good" : "warn";
      const lines = warnings.map((warning) => prose(sentence(warning)));
      tell(addToTray(), { tone, title: changed ? done : t("Nothing has changed"), text: sentence(message), lines });
      refresh();
    });
}

export function watchButtons() {
  onPress("replay", replay);
  onPress("ignore", ignore);
  onPress("edit", edit);
  onPress("indent", indent);
  onPress("export", exportLetters);
  onPress("pause", control("pause", (name) => t("Pause {0}?", name), t("The job is paused"), () => ({})));
  onPress("resume", control("resume", (name) => t("Resume {0}?", name), t("The job can continue"),
    (fields) => ({ reset_budget: fields.reset_budget.checked })));
  watchModals();
  watchRepairs();
}
