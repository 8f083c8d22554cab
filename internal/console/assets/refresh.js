// Keeps a page current. Status pages update themselves in place; the queue only offers to, so that rows never move under the hand.

import { get, getPage, pageJob } from "./api.js";
import { one, onPress, sleep, t } from "./dom.js";
import { morph } from "./morph.js";

const [interval, quickInterval] = [3000, 500];

function showTrouble(error) {
  one("#offline").hidden = !error;
  one("#offline span").textContent = error ? `${error.message} ${t("What you see may be out of date.")}` : "";
}

function replaceMain(fresh) {
  const old = one("main");
  if ("live" in old.dataset) return morph(old, fresh);
  const hadFocus = old.contains(document.activeElement);
  old.replaceWith(fresh);
  if (hadFocus) fresh.focus({ preventScroll: true });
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

// A click is lost if its button moves between the press and the release. The time bounds a release that is never seen.
let pressedAt = 0;
const isPressed = () => Date.now() - pressedAt < 1000;

// recover goes back to the page once it can be drawn, and else shows what is wrong now.
async function recover(main) {
  try {
    await getPage(location.href);
    location.reload();
  } catch (error) {
    if (!error.page) throw error;
    morph(main, one("main", error.page));
  }
}

async function look() {
  const main = one("main");
  if ("failed" in main.dataset) {
    await recover(main);
  } else if ("live" in main.dataset) {
    const fresh = one("main", await getPage(location.href));
    while (isPressed()) await sleep(50);
    morph(main, fresh);
  } else if (main.dataset.revision) {
    const { revision } = await get(`${pageJob}/revision`);
    // An action that is on show ends with a refresh of its own.
    if (main.isConnected && !one("#tray [data-running]")) one("#changed").hidden = revision === main.dataset.revision;
  }
}

export async function keepCurrent() {
  onPress("refresh", refresh);
  addEventListener("pointerdown", () => (pressedAt = Date.now()), true);
  addEventListener("click", () => (pressedAt = 0), true);
  for (;;) {
    await sleep(one("main").dataset.live === "quickly" ? quickInterval : interval);
    if (!document.hidden) await look().then(() => showTrouble(null), showTrouble);
  }
}
