// Spend as a bar for each day, divided by model. The table beside it is the legend, and gives the chosen day's figures.

import { byId, element, number, onClick, sum } from "/page/dom.js";
import { cell, day, figure, money } from "./format.js";

const DAY_MILLISECONDS = 86_400_000;
// Models past these share a grey.
const COLOURS = 6;

let report;
let models = [];
let chosenDay = null;

// Summed in whole millionths, which every charge is, so that no binary fraction shows.
const paid = (rows) => sum(rows.map((row) => Math.round(row.dollars * 1e6))) / 1e6;
const series = (model) => `series-${Math.min(models.indexOf(model), COLOURS)}`;
const largestFirst = (rows) => [...Map.groupBy(rows, (row) => row.model)].toSorted(([, a], [, b]) => paid(b) - paid(a));

export function showChart(usage) {
  report = usage;
  models = largestFirst(usage.data).map(([model]) => model);
  const dates = [];
  for (let at = Date.parse(usage.from); at <= Date.parse(usage.to); at += DAY_MILLISECONDS) dates.push(new Date(at).toISOString().slice(0, 10));
  const byDay = Map.groupBy(usage.data, (row) => row.day);
  const top = roundUp(Math.max(...[...byDay.values()].map(paid), 0.0001));
  byId("days").replaceChildren(...dates.map((date) => bar(date, byDay.get(date) ?? [], top)));
  byId("scale").replaceChildren(...[top, top / 2, 0].map((amount) => element("span", "", money(amount))));
  byId("dates").replaceChildren(...[0, -1].map((at) => element("span", "", day(dates.at(at)))));
  byId("spending").hidden = usage.data.length === 0;
  byId("no-spend").hidden = usage.data.length > 0;
  choose(dates.includes(chosenDay) ? chosenDay : null);
}

export function clearChart() {
  chosenDay = report = null;
  for (const id of ["days", "scale"]) byId(id).replaceChildren();
}

function roundUp(amount) {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= amount * 0.999);
}

function bar(date, rows, top) {
  const segments = rows.toSorted((a, b) => models.indexOf(a.model) - models.indexOf(b.model)).filter((row) => row.dollars > 0).map((row) => {
    const segment = element("span", series(row.model));
    segment.style.height = `${(100 * row.dollars) / top}%`;
    return segment;
  });
  const button = Object.assign(element("button", "", ...segments), { id: `day-${date}`, value: date });
  button.title = button.ariaLabel = `${day(date)}: ${money(paid(rows))}`;
  button.addEventListener("click", () => choose(date === chosenDay ? null : date));
  return button;
}

function choose(date) {
  chosenDay = date;
  for (const button of byId("days").children) {
    button.ariaPressed = button.value === date;
    button.tabIndex = button.value === (date ?? report.to) ? 0 : -1;
  }
  const rows = report.data.filter((row) => !date || row.day === date);
  const line = (className, name, some) =>
    element("tr", className, name, figure(number(sum(some.map((row) => row.requests)))), figure(money(paid(some))));
  byId("period").textContent = `${date ? day(date) : `${day(report.from)} to ${day(report.to)}`}, UTC`;
  byId("all-days").hidden = !date;
  byId("models").tBodies[0].replaceChildren(
    ...largestFirst(rows).map(([model, some]) => line("", cell(model, "", { className: `keyed ${series(model)}` }), some)),
    line("total", cell("Total"), rows),
  );
}

byId("days").addEventListener("keydown", ({ key, target }) => {
  const next = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling }[key];
  if (!next) return;
  next.focus();
  choose(next.value);
});
onClick("all-days", () => {
  choose(null);
  byId("days").lastElementChild.focus();
});
