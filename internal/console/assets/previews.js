// Shows a dry run's rows, before and after their repair.

import { element, number, t } from "./dom.js";

const outcomes = {
  replayed: ["good", t("Would be written")],
  filtered: ["", t("Would be filtered")],
  superseded: ["", t("Has been overwritten")],
  failing: ["bad", t("Would fail again")],
  skipped: ["warn", t("Cannot be tried")],
};

const value = (json) => (json ? element("samp", "", json) : element("i", "muted", t("no such field")));

function fieldLine({ name, before, after, changed }) {
  const values = changed ? [element("del", "", value(before)), " → ", element("ins", "", value(after))] : [value(after)];
  return element("span", changed ? "changed" : "", element("b", "", name), " ", ...values);
}

function preview({ table, partition, offset, outcome, fields }) {
  const [tone, label] = outcomes[outcome];
  const changed = fields.filter((field) => field.changed);
  const same = fields.filter((field) => !field.changed);
  const place = t("{0}, partition {1}, offset {2}", table, partition, offset);
  const heading = element("p", "spread", element("span", "muted", place), element("span", `badge ${tone}`, label));
  if (!fields.length) return element("div", "preview", heading);
  const changes = changed.length ? changed.map(fieldLine) : [element("span", "changed muted", t("The repair changes nothing in this row."))];
  return element("div", "preview", heading, ...changes, element("p", "same", ...same.map(fieldLine)));
}

export function previews({ previews: rows = [], done }) {
  const more = rows.length && rows.length < done ? [element("p", "muted", t("Only the first {0} rows are shown.", number(rows.length)))] : [];
  return [...rows.map(preview), ...more];
}
