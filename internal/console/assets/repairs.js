// The replay dialog's list of fields and their new values.

import { pageJob, post } from "./api.js";
import { all, element, one, onPress, t } from "./dom.js";

const nothingKnown = { at_fault: [], others: [] };
let known = nothingKnown;

const partsOf = (repair) => ["field", "other", "value"].map((name) => one(`[name=${name}]`, repair));

function fillPicker(picker) {
  const group = (label, names) => Object.assign(element("optgroup", "", ...names.map((name) => new Option(name, name))), { label });
  const groups = [group(t("Named in the errors"), known.at_fault), group(t("Other fields"), known.others)];
  one("[data-other]", picker).before(...groups.filter((each) => each.children.length));
}

function addRepair(form) {
  const repair = one("#repair").content.firstElementChild.cloneNode(true);
  const [picker, other, value] = partsOf(repair);
  fillPicker(picker);
  // Half a repair is a mistake: a value needs its field, and an empty text is typed as "".
  repair.oninput = () => {
    if (picker.selectedOptions[0].matches("[data-other]") && other.hidden) {
      picker.hidden = true;
      other.hidden = false;
      other.focus();
    }
    (other.hidden ? picker : other).required = value.value !== "";
    picker.required &&= other.hidden;
    const lacksValue = (picker.value || other.value.trim()) && !value.value.trim();
    value.setCustomValidity(lacksValue ? t("Type a value. For an empty text, type \"\".") : "");
  };
  one(".repairs", form).append(repair);
  return picker;
}

// offerRepairs starts the list afresh. If the fields cannot be listed, they can still be typed.
export async function offerRepairs(form, filter) {
  known = nothingKnown;
  one(".repairs", form).replaceChildren();
  const first = addRepair(form);
  const opening = (form.opening = Symbol());
  first.focus();
  const fields = await post(`${pageJob}/fields`, { filter }).catch(() => nothingKnown);
  if (form.opening !== opening) return;
  known = fields;
  for (const picker of all(".repair select", form)) fillPicker(picker);
}

// repairsIn returns the list as the API takes it.
export function repairsIn(form) {
  return all(".repair", form).flatMap((repair) => {
    const [picker, other, value] = partsOf(repair);
    const field = picker.value || other.value.trim();
    const needsQuotes = /[="]|^\s|\s$/.test(field);
    return field ? [`${needsQuotes ? JSON.stringify(field) : field}=${value.value.trim()}`] : [];
  });
}

export function watchRepairs() {
  onPress("add-repair", (button) => addRepair(button.form).focus());
  onPress("remove-repair", (button) => {
    const { form } = button;
    button.closest(".repair").remove();
    form.dispatchEvent(new Event("input"));
    one("[data-do=add-repair]", form).focus();
  });
}
