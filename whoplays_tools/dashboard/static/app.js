// Chooses the page, and keeps it up to date with the model and the stream.

import { accountView } from "./account.js";
import { complain, get, repeat } from "./api.js";
import { hideTip } from "./charts.js";
import { refresh, show } from "./dom.js";
import { statePill } from "./health.js";
import { liveView } from "./live.js";
import { overview } from "./overview.js";

const VIEWS = { "#/account": accountView, "#/live": liveView };
const root = document.documentElement;
const main = document.querySelector("main");
const pulse = document.getElementById("pulse");
let view, leaving, status;

// A view is {title, parts, onModel(model), onStatus(status)}. Its requests end with `signal`, when the visitor leaves.
function open() {
  const [path, query] = location.hash.split(/\?(.*)/s);
  leaving?.abort();
  leaving = new AbortController();
  hideTip();
  view = (VIEWS[path] ?? overview)(new URLSearchParams(query), leaving.signal);
  document.title = `${view.title} · whoplays`;
  show(main, view.parts);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = (link.hash === "#/live") === (path === "#/live") ? "page" : null;
  }
  if (status) return tell();
}

async function tell() {
  const told = view;
  told.onStatus?.(status);
  if (told.revision === status.revision) return;
  told.revision = status.revision;
  try {
    await told.onModel?.(status.model);
  } catch (error) {
    told.revision = null; // try again with the next status
    if (error.name !== "AbortError") throw error;
  }
}

// Leaving a page ends the requests that it still had under way, which is no fault.
addEventListener("unhandledrejection", (event) => event.reason?.name === "AbortError" && event.preventDefault());
addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
document.getElementById("skip").onclick = () => main.focus();
document.getElementById("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
};
if (localStorage.theme) root.dataset.theme = localStorage.theme;

open();
repeat(1000, null, async () => {
  status = await get("status");
  complain(status.problem);
  refresh(pulse, statePill(status.stream));
  await tell();
});
