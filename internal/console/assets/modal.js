// Opens and closes the dialogs, and shows what has come of their forms.

import { all, element, one, onPress, t } from "./dom.js";
import { cancel, newReport, sentence, tell } from "./reports.js";

// reveal brings a form's outcome out from under its buttons.
export const reveal = (form) => one(".outcome", form).scrollIntoView({ block: "nearest" });

export function showIn(form, report) {
  one(".outcome", form).replaceChildren(report);
  reveal(form);
}

export const showError = (form, error) =>
  showIn(form, tell(newReport(), { tone: "bad", title: t("That did not work"), text: sentence(error.message) }));

// dropDryRun stops a dry run whose answer nobody is waiting for. If that fails, it ends by itself.
export function dropDryRun(form) {
  const running = one(".report[data-running][data-task]", form);
  if (running) cancel(running).catch(() => {});
  one(".outcome", form).replaceChildren();
}

function askToDiscard(form, asks) {
  for (const bar of all(":scope > .controls", form)) bar.hidden = bar.matches(".discard") !== asks;
  if (asks) one("[data-do=keep-editing]", form).focus();
}

function keepEditing(form) {
  askToDiscard(form, false);
  one("textarea, input:not([hidden])", form).focus({ preventScroll: true });
}

// guardTyping asks before Esc, or a phone's Back, closes a dialog that has been typed in.
function guardTyping(dialog, form) {
  let typed = false;
  const hold = (event) => {
    if (!typed || !one(".discard", form)) return;
    event.preventDefault();
    if (one(".discard", form).hidden) askToDiscard(form, true);
    else keepEditing(form);
  };
  // A browser does not let the second cancel in a row be prevented, so the key itself is held.
  dialog.onkeydown = (event) => event.key === "Escape" && !event.isComposing && hold(event);
  dialog.oncancel = hold;
  dialog.oninput = ({ target }) => (typed ||= target.matches("textarea, input:not([type=checkbox], [type=radio])"));
  askToDiscard(form, false);
}

// ask opens a dialog, which stays open with the error if confirm fails.
export function ask(name, { subject, cautions = [] }, confirm) {
  const dialog = one(`#${name}-dialog`);
  const form = one("form", dialog);
  const button = one("[data-confirm]", form);
  form.reset();
  one("[data-subject]", form).replaceChildren(...subject);
  one(".cautions", form)?.replaceChildren(...cautions.map((text) => element("p", "callout warn", text)));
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
  guardTyping(dialog, form);
  dropDryRun(form);
  dialog.showModal();
  return form;
}

export function watchModals() {
  onPress("close-dialog", (button) => button.closest("dialog").close());
  onPress("keep-editing", (button) => keepEditing(button.form));
}
