// Draws a reply of /v1/explain. A reply of /v1/tokenize has only some of its fields.

import { byId, copiesOnClick, dollars, element, number, percent, plural, showStart, sum } from "./dom.js";
import { showParts } from "./parts.js";
import { showTokens } from "./tokens.js";

const MOST_UNCOUNTED = 20;
const SHOWN_CHARACTERS = 30_000;

let prompt = "";

export function showExplanation(reply) {
  const { tokens, parts = [], uncounted = [] } = reply;
  byId("count").textContent = number(tokens);
  byId("unit").textContent = plural(tokens, "token");
  showFacts(reply);
  showUncounted(uncounted);
  showParts(parts);
  showTokens(reply.pieces ?? [], sum(parts.filter((part) => part.kind !== "image").map((part) => part.tokens)));
  prompt = reply.prompt ?? "";
  byId("prompt-note").textContent = showStart(byId("prompt"), prompt, SHOWN_CHARACTERS);
  byId("tokens-view").hidden = parts.length === 0;
  for (const id of ["breakdown", "parts-card", "prompt-card"]) byId(id).hidden = !reply.format || reply.format === "text";
}

function showFacts({ tokens, context_length: length, cost }) {
  const fact = (name, value, className) => element("div", className, element("dt", "", name), element("dd", "", value));
  const facts = [];
  if (length && tokens > length) facts.push(fact("Context", `${number(tokens - length)} over ${number(length)}`, "over"));
  else if (length) facts.push(fact("Context", `${percent(tokens / length)} of ${number(length)}`));
  if (cost != null) facts.push(fact("Input cost", dollars(cost)));
  byId("facts").replaceChildren(...facts);
}

function showUncounted(uncounted) {
  const lines = uncounted.slice(0, MOST_UNCOUNTED);
  if (uncounted.length > lines.length) lines.push(`and ${number(uncounted.length - lines.length)} more`);
  const list = element("ul", "", ...lines.map((line) => element("li", "", line)));
  byId("uncounted").replaceChildren(element("strong", "", "Not in this count"), list);
  byId("uncounted").hidden = uncounted.length === 0;
}

copiesOnClick(byId("copy-prompt"), () => prompt);
