// Signs in, loads the account, and keeps the reader's place while it is drawn again.

import { byId, element, onClick } from "/page/dom.js";
import { ask, hasKey, send, setKey } from "./api.js";
import { clearChart, showChart } from "./chart.js";
import { onKeys, showKeys } from "./keys.js";
import { LISTS } from "./lists.js";
import { showStanding } from "./standing.js";

const USAGE = "/v1/usage?by=day,model";
const REFUSED = "The server refused that key. It may be mistyped, revoked or expired: check it, or use another of the account's keys.";

const main = document.querySelector("main");
let latest = new AbortController();
let keys = [];
let again;

/** Runs `read`, then the function that it gives. A later load, or signing out, takes its place. */
async function load(read) {
  latest.abort();
  const { signal } = (latest = new AbortController());
  setLoading(true);
  try {
    const show = await read(signal);
    if (!signal.aborted) keepingPlace(show);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return signOut(REFUSED);
    again = () => load(read);
    byId("problem-text").textContent = error.message + (main.hidden ? "" : " What you see may be out of date.");
    byId("problem").hidden = byId("actions").hidden = false;
  }
  if (!signal.aborted) byId("loading").textContent = main.ariaBusy = null;
}

function setLoading(loading) {
  byId("problem").hidden = true;
  byId("loading").textContent = loading ? "Loading…" : "";
  main.ariaBusy = loading || null;
}

function keepingPlace(draw) {
  const top = (node) => node.getBoundingClientRect().top;
  const below = byId("top").getBoundingClientRect().bottom;
  const anchor = scrollY > 0 && [...main.querySelectorAll("h2[id], tr[id]")].find((node) => top(node) >= below);
  const [offset, focused] = [anchor && top(anchor), document.activeElement.id];
  draw();
  if (anchor && byId(anchor.id)) scrollBy(0, top(byId(anchor.id)) - offset);
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function refresh() {
  load(async (signal) => {
    const reads = [ask("/v1/account", { signal }), ask(USAGE, { signal }), ...LISTS.map((list) => list.reread(signal))];
    const [account, usage, ...pages] = await Promise.all(reads);
    return () => {
      keys = account.keys;
      showStanding(account);
      showChart(usage);
      showKeys(account);
      LISTS.forEach((list, index) => list.show(pages[index], keys));
      main.hidden = byId("actions").hidden = false;
    };
  });
}

function signOut(reason = "") {
  latest.abort();
  setLoading(false);
  setKey("");
  keys = [];
  clearChart();
  for (const list of LISTS) list.items = [];
  for (const node of main.querySelectorAll("tbody, dd, #who, #verdict, #advice")) node.replaceChildren();
  byId("confirm-title").textContent = "";
  main.hidden = byId("actions").hidden = true;
  byId("key-error").textContent = reason;
  byId("key-form").hidden = false;
  byId("key").focus();
}

async function download(signal) {
  const file = await (await send(`${USAGE}&format=csv`, { signal })).blob();
  return () => {
    const link = Object.assign(element("a"), { href: URL.createObjectURL(file), download: "usage.csv" });
    link.click();
    URL.revokeObjectURL(link.href);
  };
}

byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  byId("key").value = "";
  byId("key-form").hidden = true;
  refresh();
});
for (const list of LISTS) {
  onClick(`older-${list.name}`, () =>
    load(async (signal) => {
      const page = await list.readOlder(signal);
      return () => list.show(page, keys);
    }),
  );
}
onClick("refresh", refresh);
onClick("sign-out", () => signOut());
onClick("retry", () => again());
onClick("dismiss", () => (byId("problem").hidden = true));
onClick("download", () => load(download));
onKeys({ changed: refresh, revokedOwn: () => signOut("That key is revoked. Sign in with another.") });
// A tab that was left open must not show an old balance as today's.
document.addEventListener("visibilitychange", () => !document.hidden && !main.hidden && refresh());

if (hasKey()) refresh();
else signOut();
