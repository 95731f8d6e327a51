// The text box. An edit takes a fold's marker whole, if all of it was selected, or leaves it alone.
// The page's own edits go through execCommand, the only way that keeps the browser's Undo working.

import { byId } from "./dom.js";
import { folded, markersIn, unfolded } from "./folds.js";

const LONGEST_UNFOLDED = 100_000;

const box = byId("input");
// The box as it was before the edit that the browser is making.
let before = null;
let replacesAll = false;
// What Clear took out of the box, until the next edit.
let cleared = "";
let changed = () => {};

export const readText = () => unfolded(box.value);

/** `listener` is told whether a whole new text arrived at once. */
export function onEdit(listener) {
  changed = listener;
}

export function writeText(text) {
  replace(0, box.value.length, text);
  box.setSelectionRange(0, 0);
  box.scrollTop = 0;
}

/** Puts the cursor at an offset of the whole text, and opens a fold that hides it. */
export function moveCursor(offset) {
  let at = offset;
  for (const { start, end, length } of markersIn(box.value)) {
    if (at < start) break;
    if (at < start + length) {
      const hidden = unfolded(box.value.slice(start, end));
      const head = folded(hidden.slice(0, at - start));
      replace(start, end, head + folded(hidden.slice(at - start)));
      at = start + head.length;
      break;
    }
    at += end - start - length;
  }
  box.setSelectionRange(at, at);
  box.focus();
  box.scrollTop = heightOf(box.value.slice(0, at)) - box.clientHeight / 2;
}

/** Browsers differ on whether they scroll to a cursor that a script has moved. */
function heightOf(text) {
  const twin = Object.assign(box.cloneNode(), { id: "", className: "measure", value: text });
  box.after(twin);
  const height = twin.scrollHeight;
  twin.remove();
  return height;
}

function replace(start, end, text) {
  before = null;
  replacesAll = false;
  box.focus();
  box.setSelectionRange(start, end);
  document.execCommand(text ? "insertText" : "delete", false, text);
}

/** Takes any partly selected marker out of the selection. A cursor inside one goes to its end. */
function selectAroundMarkers() {
  const { selectionStart, selectionEnd } = box;
  const markers = markersIn(box.value);
  const around = (at) => markers.find(({ start, end }) => start < at && at < end);
  const start = around(selectionStart)?.end ?? selectionStart;
  const end = Math.max(start, around(selectionEnd)?.start ?? selectionEnd);
  if (start !== selectionStart || end !== selectionEnd) box.setSelectionRange(start, end);
  return [start, end];
}

function refuse() {
  byId("fold-note").textContent = "To delete the folded text, select its whole marker.";
}

function beforeEdit(event) {
  before = null;
  replacesAll = false;
  if (event.inputType.startsWith("history")) return;
  // Phone keyboards paste by typing.
  if (event.inputType === "insertText" && foldIfLong(event, event.data)) return;
  const selected = box.selectionStart < box.selectionEnd;
  const [start, end] = selectAroundMarkers();
  const kept = markersIn(box.value).filter((marker) => marker.start < start || marker.end > end);
  const edge = event.inputType.endsWith("Backward") ? "end" : "start";
  if (event.inputType.startsWith("delete") && start === end && (selected || kept.some((marker) => marker[edge] === start))) {
    event.preventDefault();
    return refuse();
  }
  before = { shown: box.value, start, end, markers: kept.length };
  replacesAll = end - start === box.value.length && (event.inputType === "insertFromPaste" || event.data?.length > 1);
}

function afterEdit({ isComposing }) {
  // Only now is it known how far a drop, a spelling fix or the deletion of a word or a line has reached.
  const damaged = before && markersIn(box.value).length < before.markers;
  if (damaged) {
    box.value = before.shown;
    box.setSelectionRange(before.start, before.end);
  }
  before = null;
  cleared = "";
  showControls();
  if (damaged) refuse();
  changed(replacesAll && !isComposing);
}

function showControls() {
  byId("clear").hidden = !box.value;
  byId("undo-clear").hidden = !cleared;
  byId("unfold").hidden = markersIn(box.value).length === 0;
  byId("fold-note").textContent = "";
}

function foldIfLong(event, text) {
  if (!(text?.length > LONGEST_UNFOLDED)) return false;
  event.preventDefault();
  const [start, end] = selectAroundMarkers();
  const whole = end - start === box.value.length;
  // The box turns every line end into LF, and the folded part must match.
  replace(start, end, folded(text.replace(/\r\n?/g, "\n")));
  if (whole) changed(true);
  return true;
}

function copyUnfolded(event) {
  const [start, end] = selectAroundMarkers();
  const selected = box.value.slice(start, end);
  const whole = unfolded(selected);
  if (whole === selected) return;
  event.preventDefault();
  event.clipboardData.setData("text/plain", whole);
  if (event.type === "cut") replace(start, end, "");
}

box.addEventListener("beforeinput", beforeEdit);
box.addEventListener("input", afterEdit);
box.addEventListener("compositionstart", selectAroundMarkers);
box.addEventListener("paste", (event) => foldIfLong(event, event.clipboardData?.getData("text/plain")));
box.addEventListener("copy", copyUnfolded);
box.addEventListener("cut", copyUnfolded);
// A move is two edits, and the second could be refused after the first has taken the text away.
box.addEventListener("dragstart", (event) => markersIn(box.value).length && event.preventDefault());

byId("clear").addEventListener("click", () => {
  const shown = box.value;
  writeText("");
  cleared = shown;
  showControls();
});
byId("undo-clear").addEventListener("click", () => {
  // Not the browser's Undo, which forgets a box that was hidden, or takes back what was typed in another field.
  box.value = cleared;
  box.focus();
  afterEdit({});
});
byId("unfold").addEventListener("click", () => {
  // execCommand would take minutes over this much text.
  box.value = readText();
  box.setSelectionRange(0, 0);
  box.focus();
  showControls();
});
