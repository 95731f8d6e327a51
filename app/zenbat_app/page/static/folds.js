// A browser needs seconds to lay out a megabyte in a text box, and much of that again for each key. So the middle of a
// long paste is kept here, and a marker stands for it in the box.

import { number } from "./dom.js";

const SHOWN_AT_EACH_END = 300;
const MARKER = /⟦[^⟦⟧]*⟧/g;

// A deleted marker stays here, as Undo may bring it back.
const folds = new Map();

export const unfolded = (shown) => (folds.size ? shown.replace(MARKER, (marker) => folds.get(marker) ?? marker) : shown);

export function folded(text) {
  if (text.length < 4 * SHOWN_AT_EACH_END) return text;
  const wholeCharacter = (at) => (text.codePointAt(at - 1) > 0xffff ? at + 1 : at);
  const [start, end] = [SHOWN_AT_EACH_END, text.length - SHOWN_AT_EACH_END].map(wholeCharacter);
  const marker = `⟦ fold ${folds.size + 1}: ${number(end - start)} more characters, counted but not shown ⟧`;
  folds.set(marker, text.slice(start, end));
  return text.slice(0, start) + marker + text.slice(end);
}

/** Where each marker starts and ends, and the length of the text that it stands for. */
export function markersIn(shown) {
  const matches = folds.size ? [...shown.matchAll(MARKER)].filter(([marker]) => folds.has(marker)) : [];
  return matches.map(({ 0: marker, index }) => ({ start: index, end: index + marker.length, length: folds.get(marker).length }));
}
