// The same input on every model. It starts only when asked, since it makes the server fetch every model's files.

import { call, pause } from "./api.js";
import { byId, dollars, element, number, percent } from "./dom.js";

const POLL_MILLISECONDS = 1500;
const STATUSES = { refused: "Refused", unavailable: "Unavailable", loading: "Loading…" };

let wanted = false;

export function toggleComparison() {
  wanted = !wanted;
  byId("compare").textContent = wanted ? "Stop comparing" : "Compare all models";
}

/** Marks the rows as being for an earlier input. */
export function expireComparison() {
  byId("compare-card").ariaBusy = wanted;
  byId("compare-note").textContent = wanted ? "" : "Count this on every model. The server first downloads any files it lacks.";
  if (!wanted) byId("compare-table").hidden = true;
}

export async function compare(subject, chosenId, signal) {
  if (!wanted) return;
  try {
    await pause(150, signal);
    if (byId("compare-table").hidden) byId("compare-note").textContent = "Loading the models. The first time can take a while.";
    for (;;) {
      const { rows } = await call("/v1/compare", subject.body({}), signal);
      draw(rows, chosenId);
      if (!rows.some((row) => row.status === "loading")) return;
      await pause(POLL_MILLISECONDS, signal);
    }
  } catch (error) {
    if (signal.aborted) return;
    byId("compare-table").hidden = true;
    byId("compare-note").textContent = error.message;
  }
}

function draw(rows, chosenId) {
  // A model that leaves something out must not look the most frugal.
  const rank = (row) => (row.status !== "ok" ? 2 : row.uncounted?.length ? 1 : 0);
  const most = Math.max(1, ...rows.map((row) => row.tokens ?? 0));
  const lines = rows.toSorted((a, b) => rank(a) - rank(b) || a.tokens - b.tokens).map((row) => {
    const name = element("td", "model", row.status === "ok" ? chooser(row.model) : row.model);
    const remark = row.status === "refused" ? row.error : uncountedRemark(row.uncounted);
    if (remark) name.append(element("small", "remark", remark));
    return element("tr", row.model === chosenId ? "chosen" : "", name, ...cells(row, most));
  });
  byId("comparison").replaceChildren(...lines);
  byId("compare-table").hidden = false;
  byId("compare-note").textContent = "";
  byId("compare-card").ariaBusy = false;
}

function chooser(id) {
  const select = byId("model");
  if (![...select.options].some((option) => option.value === id)) return id;
  const button = element("button", "link", id);
  button.addEventListener("click", () => {
    select.value = id;
    select.focus();
    select.dispatchEvent(new Event("change", { bubbles: true }));
  });
  return button;
}

function uncountedRemark([first, ...others] = []) {
  return first && `Leaves out ${first}${others.length ? ` (+${number(others.length)})` : ""}`;
}

function cells({ status, error, tokens, context_share: share, cost }, most) {
  if (status !== "ok") {
    const marked = Object.assign(element("td", "number muted", STATUSES[status]), { colSpan: 2, title: error });
    return [element("td", "wide"), marked];
  }
  const bar = element("span", "meter");
  bar.style.width = `${(100 * tokens) / most}%`;
  return [
    element("td", "wide", bar),
    element("td", "number", number(tokens), cost == null ? "" : element("small", "cost", dollars(cost))),
    element("td", `number ${share > 1 ? "over" : "muted"}`, share == null ? "" : percent(share)),
  ];
}
