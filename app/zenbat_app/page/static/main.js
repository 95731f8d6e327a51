// Ties the controls to the server and the views. The state, on <main>, is empty, counting, counted, failed or locked.

import { call, currentKey, pause, setKey, takeKeyFromLink } from "./api.js";
import { compare, expireComparison, toggleComparison } from "./comparison.js";
import { showCurl } from "./curl.js";
import { byId, counted, element, onClick } from "./dom.js";
import { moveCursor, onEdit, readText, writeText } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { showExplanation } from "./explanation.js";
import { showFailure } from "./failure.js";
import { JsonSlip } from "./json.js";
import { chooseMode, chosenMode, showReading } from "./reading.js";
import { recall, remember } from "./storage.js";
import { readSubject } from "./subject.js";
import { PIECE_LIMITS } from "./tokens.js";

// Its files are small, so a first visit does not wait for a large download.
const STARTER = "SmolLM2-135M-Instruct";
const COUNTING_ROUTES = ["/v1/explain", "/v1/tokenize"];

const app = byId("app");
let models = [];
let latest = new AbortController();
let pieceStep = 0;

function setState(state) {
  app.dataset.state = state;
  if (state === "counted") return;
  byId("count").textContent = byId("error").textContent = "";
  byId("unit").textContent = "tokens";
  if (state !== "counting") for (const id of ["parts-card", "prompt-card", "curl-card", "compare-card"]) byId(id).hidden = true;
}

/** Withdraws the count on show, and any on its way. */
function startOver() {
  latest.abort();
  expireComparison();
  return (latest = new AbortController()).signal;
}

/** Counts what is in the box now. `pasted` says that the cursor may be taken to a slip, as nobody is typing there. */
async function refresh({ step = 0, pasted = false } = {}) {
  const signal = startOver();
  const source = readText();
  pieceStep = step;
  byId("size").textContent = "";
  setState(source ? "counting" : "empty");
  if (!source) return;
  let subject;
  const model = models[byId("model").selectedIndex];
  try {
    // A long input waits for a break in the typing.
    await pause(Math.min(source.length / 4000, 200), signal);
    byId("size").textContent = counted(new TextEncoder().encode(source).length, "byte");
    subject = readSubject(source, chosenMode());
    await count(model, subject, signal);
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) return askForKey();
    showReading(subject ?? { isRequest: true });
    setState("failed");
    showFailure(error, source, model);
    if (pasted && error instanceof JsonSlip && document.activeElement === byId("input")) moveCursor(error.offset);
  }
  // Another model may count what this one cannot.
  byId("compare-card").hidden = !subject;
  if (subject) await compare(subject, model?.id, signal);
}

async function count(model, subject, signal) {
  if (!model) throw Object.assign(new Error("This server has listed no model that can count."), { status: 503 });
  const route = COUNTING_ROUTES.find((path) => model.endpoints.includes(path));
  const body = subject.body({ model: model.id, pieces: PIECE_LIMITS[pieceStep], include_prompt: subject.isRequest });
  const reply = await call(route, body, signal);
  showReading(subject, reply.format);
  showExplanation(reply);
  showCurl(model, subject, reply.format);
  byId("curl-card").hidden = false;
  byId("key-form").hidden = true;
  setState("counted");
}

async function connect() {
  try {
    const { data } = await call("/v1/models");
    models = data.filter((model) => COUNTING_ROUTES.some((path) => model.endpoints.includes(path)));
    const ids = models.map((model) => model.id);
    const chosen = [recall("model"), STARTER].find((id) => ids.includes(id));
    byId("model").replaceChildren(...ids.map((id) => new Option(id, id, false, id === chosen)));
    showApp();
    refresh();
  } catch (error) {
    startOver();
    if (error.status === 401) return askForKey();
    showApp();
    setState("failed");
    showFailure(error);
  }
}

function showApp() {
  app.hidden = false;
  byId("key-form").hidden = true;
  byId("forget-key").hidden = !currentKey();
  byId("input").focus();
}

/** Once the box is on show, the form stands beside it and leaves the focus alone: the user may be typing. */
function askForKey() {
  setState("locked");
  byId("key-error").textContent = currentKey() ? "The server refused that key. If it was restarted, it may have a new one." : "";
  const home = byId(app.hidden ? "entrance" : "result");
  if (byId("key-form").parentNode !== home) home.append(byId("key-form"));
  byId("key-form").hidden = false;
  if (app.hidden) byId("key").focus();
}

for (const { title, hint, text } of EXAMPLES) {
  const button = element("button", "", element("b", "", title), " ", element("small", "", hint));
  button.addEventListener("click", () => {
    chooseMode("auto");
    writeText(text);
  });
  byId("examples").append(button);
}

onEdit((pasted) => refresh({ pasted }));
byId("controls").addEventListener("change", () => {
  remember("model", byId("model").value);
  refresh();
});
onClick("retry", connect);
onClick("more-tokens", () => {
  byId("tokens").focus();
  refresh({ step: pieceStep + 1 });
});
onClick("compare", () => {
  toggleComparison();
  refresh({ step: pieceStep });
});
onClick("forget-key", () => {
  setKey("");
  startOver();
  app.hidden = byId("forget-key").hidden = true;
  connect();
});
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  byId("key").value = "";
  connect();
});
// Opening a link in a tab that already shows the page does not reload it.
addEventListener("hashchange", () => takeKeyFromLink() && connect());

takeKeyFromLink();
connect();
