// The text box. A browser needs seconds to lay out a megabyte in one, and much of that again for each key. So the middle
// of a long paste is kept here, and a marker stands for it in the box.

import { byId, number } from "./dom.js";

const LONGEST_UNFOLDED = 100_000;
const SHOWN_AT_EACH_END = 300;
const MARKER = /⟦[^⟦⟧]*⟧/g;

const box = byId("input");
// A deleted marker stays here, as Undo may bring it back.
const folds = new Map();

const unfolded = (text) => (folds.size ? text.replace(MARKER, (marker) => folds.get(marker) ?? marker) : text);

export const readText = () => unfolded(box.value);
export const isFolded = () => [...folds.keys()].some((marker) => box.value.includes(marker));

export function writeText(text) {
  folds.clear();
  box.value = text;
  box.setSelectionRange(0, 0);
  box.focus();
}

function folded(text) {
  const wholeCharacter = (at) => (text.codePointAt(at - 1) > 0xffff ? at + 1 : at);
  const [start, end] = [SHOWN_AT_EACH_END, text.length - SHOWN_AT_EACH_END].map(wholeCharacter);
  const marker = `⟦ paste ${folds.size + 1}: ${number(end - start)} more characters, counted but not shown ⟧`;
  folds.set(marker, text.slice(start, end));
  return text.slice(0, start) + marker + text.slice(end);
}

function foldIfLong(event, text) {
  if (!(text?.length > LONGEST_UNFOLDED)) return;
  event.preventDefault();
  // The box turns every line end into LF, and the folded part must match. Only execCommand keeps Undo working.
  document.execCommand("insertText", false, folded(text.replace(/\r\n?/g, "\n")));
}

function copyUnfolded(event) {
  const selected = box.value.slice(box.selectionStart, box.selectionEnd);
  const whole = unfolded(selected);
  if (whole === selected) return;
  event.preventDefault();
  event.clipboardData.setData("text/plain", whole);
  if (event.type === "cut") document.execCommand("delete");
}

box.addEventListener("paste", (event) => foldIfLong(event, event.clipboardData?.getData("text/plain")));
// Phone keyboards paste by typing.
box.addEventListener("beforeinput", (event) => event.inputType === "insertText" && foldIfLong(event, event.data));
box.addEventListener("copy", copyUnfolded);
box.addEventListener("cut", copyUnfolded);
