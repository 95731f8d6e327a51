// The coloured tokens.

import { byId, element, number, sum } from "./dom.js";

// How many pieces to ask for: at first, and after each "Show more".
export const PIECE_LIMITS = [2_000, 10_000, 30_000];

const graphemes = new Intl.Segmenter();
let groups = [];

/** `total` is the number of tokens in the whole text or prompt. */
export function showTokens(pieces, total) {
  groups = wholeCharacters(pieces);
  draw();
  const shown = sum(pieces.map((piece) => piece.tokens));
  const notes = [
    shown < total && `The first ${number(shown)} of ${number(total)} tokens.`,
    groups.some((group) => group.ids.length > 1) && "A small number marks a character that takes several tokens.",
  ];
  byId("tokens-note").textContent = notes.filter(Boolean).join(" ");
  byId("more-tokens").hidden = shown >= total || pieces.length >= PIECE_LIMITS.at(-1);
}

/** The server joins the tokens of one code point. A flag, a family or a letter with its marks is several of those. */
function wholeCharacters(pieces) {
  const characters = graphemes.segment(pieces.map((piece) => piece.text).join(""));
  const joined = [];
  let offset = 0;
  for (const { text, ids } of pieces) {
    if (characters.containing(offset)?.index < offset) {
      joined.at(-1).text += text;
      joined.at(-1).ids.push(...ids);
    } else {
      joined.push({ text, ids: [...ids] });
    }
    offset += text.length;
  }
  return joined;
}

function draw() {
  const asIds = byId("show-ids").checked;
  const spans = document.createDocumentFragment();
  for (const { text, ids } of groups) {
    const span = element("span", "token", asIds ? `${ids.join(" ")} ` : text);
    span.title = asIds ? JSON.stringify(text) : `${ids.length > 1 ? `${ids.length} tokens, ids` : "id"} ${ids.join(", ")}`;
    if (!asIds && ids.length > 1) span.dataset.tokens = ids.length;
    if (!asIds && /^\r?\n/.test(text)) span.classList.add("line-end");
    spans.append(span);
  }
  byId("tokens").replaceChildren(spans);
}

byId("show-ids").addEventListener("change", draw);
