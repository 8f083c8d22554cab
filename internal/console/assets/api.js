// Talks to the console. Everything that changes something goes through the same API that scripts use.

import { t } from "./dom.js";

export const pageJob = document.body.dataset.job;

async function send(url, options) {
  try {
    return await fetch(url, options);
  } catch {
    throw new Error(t("The console cannot be reached. Check that it is running."));
  }
}

function signIn() {
  location.assign("/login?next=" + encodeURIComponent(location.pathname + location.search));
  return new Error(t("You have been signed out."));
}

async function call(path, options) {
  const response = await send("/api/v1" + path, options);
  if (response.status === 401) throw signIn();
  const body = await response.json().catch(() => ({ error: t("The console answered {0}.", response.status) }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const get = (path) => call(path);

export const post = (path, body = {}) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

// getPage returns a page that the server has drawn, and so has escaped.
export async function getPage(url) {
  const response = await send(url);
  if (new URL(response.url).pathname === "/login") throw signIn();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.ok) return page;
  const why = page.querySelector("#failure p");
  throw why ? Object.assign(new Error(why.textContent), { page }) : new Error(t("The console answered {0}.", response.status));
}
