// Keeps a page current. Status pages redraw themselves; the queue only offers to, so that rows never move under the hand.

import { get, getPage, pageJob } from "./api.js";
import { all, one, onPress, sleep } from "./dom.js";

const interval = 3000;
const focusable = "a[href], button, summary, input, select, [tabindex]";

function showTrouble(error) {
  one("#offline").hidden = !error;
  one("#offline span").textContent = error ? `${error.message} What you see may be out of date.` : "";
}

function replaceMain(fresh) {
  const old = one("main");
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const place = all(focusable, old).indexOf(focused);
  const scrolled = new Map(all(".scroller", old).map((scroller) => [scroller.id, scroller.scrollTop]));
  old.replaceWith(fresh);
  for (const scroller of all(".scroller", fresh)) scroller.scrollTo(0, scrolled.get(scroller.id) ?? 0);
  if (focused) (("live" in fresh.dataset && all(focusable, fresh)[place]) || fresh).focus({ preventScroll: true });
}

// refresh draws the page again, at the same place. The event lets the queue put back its ticks and open rows.
export async function refresh() {
  try {
    replaceMain(one("main", await getPage(location.href)));
    document.dispatchEvent(new Event("refreshed"));
    one("#changed").hidden = true;
    showTrouble(null);
  } catch (error) {
    showTrouble(error);
  }
}

const isBusy = () => one("dialog[open]") || !getSelection().isCollapsed;

async function look() {
  const main = one("main");
  if ("live" in main.dataset && !isBusy()) {
    const fresh = one("main", await getPage(location.href));
    if (main.isConnected && !isBusy() && !fresh.isEqualNode(main)) replaceMain(fresh);
  } else if (main.dataset.revision) {
    const { revision } = await get(`${pageJob}/revision`);
    // An action that is on show ends with a refresh of its own.
    if (main.isConnected && !one("#tray [data-running]")) one("#changed").hidden = revision === main.dataset.revision;
  }
}

export async function keepCurrent() {
  onPress("refresh", refresh);
  onPress("reload", () => location.reload());
  for (;;) {
    await sleep(interval);
    if (!document.hidden) await look().then(() => showTrouble(null), showTrouble);
  }
}
