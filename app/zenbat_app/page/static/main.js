// Ties the controls to the server and the views. The state, on <main>, is empty, counting, counted or failed.

import { call, currentKey, pause, setKey, takeKeyFromLink } from "./api.js";
import { compare, expireComparison, toggleComparison } from "./comparison.js";
import { showCurl } from "./curl.js";
import { byId, element, number, plural } from "./dom.js";
import { isFolded, readText, writeText } from "./editor.js";
import { EXAMPLES } from "./examples.js";
import { showExplanation } from "./explanation.js";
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

function setState(state, message = "") {
  app.dataset.state = state;
  byId("error").textContent = message;
  if (state === "counted") return;
  byId("count").textContent = "";
  byId("unit").textContent = "tokens";
  if (state !== "counting") for (const id of ["parts-card", "prompt-card", "curl-card"]) byId(id).hidden = true;
}

function fail(error) {
  // Sending the same input again helps only if the input was not at fault.
  byId("retry").hidden = !(error.status === 0 || error.status === 408 || error.status >= 429);
  if (error.status === 401) askForKey();
  else setState("failed", error.message);
}

/** Withdraws the count on show, and any on its way, then counts what is in the box now. */
async function refresh(step = 0) {
  latest.abort();
  const { signal } = (latest = new AbortController());
  const source = readText();
  pieceStep = step;
  expireComparison();
  byId("clear").hidden = !source;
  byId("unfold").hidden = !isFolded();
  setState(source ? "counting" : "empty");
  if (!source) {
    byId("size").textContent = "";
    byId("compare-card").hidden = true;
    return;
  }
  let subject;
  const model = models[byId("model").selectedIndex];
  try {
    // A long input waits for a break in the typing.
    await pause(Math.min(source.length / 4000, 200), signal);
    const { length } = new TextEncoder().encode(source);
    byId("size").textContent = `${number(length)} ${plural(length, "byte")}`;
    subject = readSubject(source, document.querySelector("[name=mode]:checked").value);
    await count(model, subject, signal);
  } catch (error) {
    if (signal.aborted) return;
    fail(error);
  }
  // Another model may count what this one cannot.
  byId("compare-card").hidden = !subject;
  if (subject) await compare(subject, model?.id, signal);
}

async function count(model, subject, signal) {
  if (!model) throw new Error("This server has no model that can count.");
  const route = COUNTING_ROUTES.find((path) => model.endpoints.includes(path));
  const body = subject.body({ model: model.id, pieces: PIECE_LIMITS[pieceStep], include_prompt: subject.isRequest });
  const reply = await call(route, body, signal);
  showExplanation(reply);
  showCurl(model, subject, reply.format);
  byId("curl-card").hidden = false;
  setState("counted");
}

async function connect() {
  try {
    const { data } = await call("/v1/models");
    models = data.filter((model) => COUNTING_ROUTES.some((path) => model.endpoints.includes(path)));
    const ids = models.map((model) => model.id);
    const chosen = [recall("model"), STARTER].find((id) => ids.includes(id));
    byId("model").replaceChildren(...ids.map((id) => new Option(id, id, false, id === chosen)));
    showApp(true);
    refresh();
  } catch (error) {
    showApp(error.status !== 401);
    fail(error);
  }
}

function showApp(shown) {
  app.hidden = !shown;
  byId("key-form").hidden = shown;
  byId("forget-key").hidden = !shown || !currentKey();
  byId(shown ? "input" : "key").focus();
}

function askForKey() {
  latest.abort();
  byId("key-error").textContent = currentKey() ? "The server refused that key." : "";
  setKey("");
  showApp(false);
}

function fill(text) {
  writeText(text);
  refresh();
}

function onClick(id, action) {
  byId(id).addEventListener("click", action);
}

for (const { title, hint, text } of EXAMPLES) {
  const button = element("button", "", element("b", "", title), " ", element("small", "", hint));
  button.addEventListener("click", () => {
    document.querySelector("[name=mode][value=auto]").checked = true;
    fill(text);
  });
  byId("examples").append(button);
}

byId("editor").addEventListener("input", () => refresh());
byId("model").addEventListener("input", (event) => remember("model", event.target.value));
onClick("unfold", () => fill(readText()));
onClick("clear", () => fill(""));
onClick("retry", () => (models.length ? refresh() : connect()));
onClick("more-tokens", () => {
  byId("tokens").focus();
  refresh(pieceStep + 1);
});
onClick("compare", () => {
  toggleComparison();
  refresh(pieceStep);
});
onClick("forget-key", () => {
  setKey("");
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
