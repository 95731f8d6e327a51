// Draws a reply of /v1/explain. A reply of /v1/tokenize has only some of its fields.

import { byId, copiesOnClick, dollars, element, number, percent, plural, showStart } from "./dom.js";
import { showTokens } from "./tokens.js";

const FORMATS = { text: "Plain text", chat: "Chat Completions", messages: "Anthropic Messages", responses: "Responses" };
const KINDS = { system: "System", tool: "Tools", message: "Messages", image: "Images", template: "Template" };
const MOST_SEGMENTS = 40;
const MOST_ROWS = 200;
const MOST_UNCOUNTED = 20;
const SHOWN_CHARACTERS = 30_000;

let prompt = "";

const sum = (parts) => parts.reduce((total, part) => total + part.tokens, 0);

export function showExplanation(reply) {
  const { tokens, parts = [], uncounted = [] } = reply;
  byId("count").textContent = number(tokens);
  byId("unit").textContent = plural(tokens, "token");
  showFacts(reply);
  showUncounted(uncounted);
  showBar(parts);
  showParts(parts, tokens);
  showTokens(reply.pieces ?? [], sum(parts.filter((part) => part.kind !== "image")));
  prompt = reply.prompt ?? "";
  byId("prompt-note").textContent = showStart(byId("prompt"), prompt, SHOWN_CHARACTERS);
  byId("tokens-view").hidden = parts.length === 0;
  for (const id of ["breakdown", "parts-card", "prompt-card"]) byId(id).hidden = !reply.format || reply.format === "text";
}

function showFacts({ format, tokens, context_length: length, cost }) {
  const fact = (name, value, className) => element("div", className, element("dt", "", name), element("dd", "", value));
  const facts = format ? [fact("Read as", FORMATS[format])] : [];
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

function showBar(parts) {
  const counted = parts.filter((part) => part.tokens > 0);
  const kinds = Object.entries(KINDS)
    .map(([kind, label]) => ({ kind, label, tokens: sum(counted.filter((part) => part.kind === kind)) }))
    .filter((kind) => kind.tokens > 0);
  const describe = ({ label, tokens }) => `${label}: ${number(tokens)} ${plural(tokens, "token")}`;
  const segments = (counted.length > MOST_SEGMENTS ? kinds : counted).map((part) => {
    const segment = element("span", `kind-${part.kind}`);
    segment.style.flexGrow = part.tokens;
    segment.title = describe(part);
    return segment;
  });
  byId("bar").replaceChildren(...segments);
  byId("bar").ariaLabel = kinds.map(describe).join(", ");
  byId("legend").replaceChildren(
    ...kinds.map(({ kind, label, tokens }) => element("li", `keyed kind-${kind}`, `${label} `, element("b", "", number(tokens)))),
  );
}

function showParts(parts, total) {
  const largest = new Set(parts.toSorted((a, b) => b.tokens - a.tokens).slice(0, MOST_ROWS));
  const rows = parts.filter((part) => largest.has(part)).map(({ kind, label, path, preview, tokens }) => {
    const name = element("td", `keyed clipped kind-${kind}`, label, " ", element("small", "", path === label ? "" : path));
    name.title = `${label} ${path}`;
    return element(
      "tr",
      "",
      name,
      element("td", "wide clipped muted", kind === "template" ? "Markers and framing" : preview),
      element("td", "number", number(tokens)),
      element("td", "number muted", percent(tokens / (total || 1))),
    );
  });
  byId("parts").replaceChildren(...rows);
  byId("parts-note").textContent = rows.length < parts.length ? `The ${rows.length} largest of ${number(parts.length)} parts.` : "";
}

copiesOnClick(byId("copy-prompt"), () => prompt);
