// Everything from the server is set as text, never as HTML.
const element = (id) => document.getElementById(id);
const say = (id, text) => (element(id).textContent = text);
const number = (value) => value.toLocaleString("en-US");
const time = (iso) => iso.replace("T", " ").replace("Z", "");

let key = sessionStorage.getItem("zenbat-account-key");
let lastId = null;
// Counts sign-ins, sign-outs and refreshes, so that an answer that arrives late is dropped.
let view = 0;

async function ask(path) {
  const response = await fetch(path, { headers: { authorization: `Bearer ${key}` }, credentials: "omit" });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error.message), { status: response.status });
  return body;
}

function addRow(table, texts) {
  const row = element(table).tBodies[0].insertRow();
  for (const text of texts) row.insertCell().textContent = text;
}

function clearTables() {
  for (const body of document.querySelectorAll("tbody")) body.replaceChildren();
}

function showAccount(account) {
  say("who", `${account.name} · ${account.plan} plan · plans: ${account.plan_page}`);
  say("spendable", number(account.spendable));
  say("spendable-note", account.reserved ? `tokens; open requests hold ${number(account.reserved)} more` : "tokens");
  say("allowance", number(account.allowance));
  say("allowance-note", `left of ${number(account.daily_tokens)}; renews at 00:00 UTC`);
  say("credit", number(account.credit));
  say("credit-note", account.credit < 0 ? "owed; the next allowance or top-up repays it" : "tokens; never expires");
  say("spend", `$${account.spend_30_days.dollars}`);
  say("spend-note", `${number(account.spend_30_days.tokens)} tokens`);
  const calls = `${number(account.calls_left)} of ${number(account.calls_per_period)} calls left`;
  say("calls", `Models metered in calls: ${calls} until ${account.calls_renew.slice(11, 16)} UTC.`);
  element("calls").hidden = !account.calls_per_period;
  for (const { id, label, created, revoked } of account.keys) {
    const live = key.startsWith(id) ? "active (this one)" : "active";
    addRow("keys", [`${id}-…`, label, time(created), revoked ? `revoked ${time(revoked)}` : live]);
  }
}

function showRequests(page) {
  for (const request of page.data) {
    const tokens = [request.input_tokens, request.cached_tokens, request.output_tokens];
    const calls = `${request.calls} call${request.calls > 1 ? "s" : ""}`;
    addRow("requests", [
      time(request.time),
      request.endpoint,
      request.model,
      request.status.replace("_", " "),
      ...tokens.map((count) => (request.input_tokens ? number(count) : "–")),
      request.calls ? `0 (${calls})` : number(request.billed_tokens),
      `$${request.cost}`,
    ]);
  }
  lastId = page.last_id;
  element("older").hidden = !page.has_more;
  element("no-requests").hidden = element("requests").tBodies[0].rows.length > 0;
}

function setSignedIn(signedIn) {
  element("sign-in").hidden = signedIn;
  element("actions").hidden = document.querySelector("main").hidden = !signedIn;
}

function signOut() {
  view++;
  key = null;
  sessionStorage.removeItem("zenbat-account-key");
  clearTables();
  say("who", "");
  setSignedIn(false);
  element("key").focus();
}

async function load(paths, show) {
  const mine = ++view;
  element("problem").hidden = true;
  try {
    const answers = await Promise.all(paths.map(ask));
    if (mine === view) show(...answers);
  } catch (error) {
    if (mine !== view) return;
    if (error.status === 401) signOut();
    else if (document.querySelector("main").hidden) setSignedIn(false);
    say("problem", error.status ? error.message : "The server cannot be reached.");
    element("problem").hidden = false;
  }
}

function refresh() {
  load(["/v1/account", "/v1/requests"], (account, page) => {
    sessionStorage.setItem("zenbat-account-key", key);
    clearTables();
    showAccount(account);
    showRequests(page);
    setSignedIn(true);
  });
}

element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  // A header cannot carry every character, and a real key is unchanged by this.
  key = encodeURIComponent(element("key").value.trim().toWellFormed());
  element("key").value = "";
  refresh();
});
element("refresh").addEventListener("click", refresh);
element("sign-out").addEventListener("click", signOut);
element("older").addEventListener("click", () => load([`/v1/requests?after=${lastId}`], showRequests));

if (key) refresh();
else signOut();
