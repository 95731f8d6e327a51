// Where a request's tokens go: the bar, and a table that adds up to the count.

import { byId, counted, element, number, percent, sum } from "./dom.js";

const GROUPS = {
  system: "System",
  tool: "Tool definitions",
  user: "User",
  assistant: "Assistant",
  result: "Tool results",
  image: "Images",
  template: "Template",
};
const CONTENTS = { text: "text", reasoning: "reasoning", tool_call: "tool call", tool_result: "tool result" };
const MOST_SEGMENTS = 40;
const MOST_ROWS = 200;

let parts = [];

const total = (some) => sum(some.map((part) => part.tokens));
const capitalised = (text) => text.replace(/^./, (letter) => letter.toUpperCase());
const largestFirst = () => parts.toSorted((a, b) => b.tokens - a.tokens);

export function showParts(replied) {
  parts = replied.map((part) => ({ ...part, group: groupOf(part), name: nameOf(part) }));
  showBar();
  showTable();
  const [largest] = largestFirst();
  if (largest) byId("largest").replaceChildren("Largest part: ", ...title(largest), ` ${percent(largest.tokens / (total(parts) || 1))}`);
}

function groupOf({ kind, label, holds }) {
  if (kind !== "message") return kind;
  if (holds.includes("tool_result")) return "result";
  return label === "user" ? "user" : "assistant";
}

function nameOf({ kind, label, holds, tools }) {
  if (kind === "tool") return `Tool definition: ${label}`;
  if (holds.every((content) => content === "text")) return capitalised(label.replaceAll("_", " "));
  const times = Map.groupBy(tools, (name) => name);
  const names = [...times].map(([name, { length }]) => (length > 1 ? `${name} ×${length}` : name)).join(", ");
  const describe = (content) => (CONTENTS[content] ?? content) + (content.startsWith("tool_") && names ? `: ${names}` : "");
  return capitalised(holds.toSorted((a, b) => b.startsWith("tool_") - a.startsWith("tool_")).map(describe).join(" + "));
}

const title = ({ name, path, kind }) => [element("b", "", name), " ", element("small", "", path === kind ? "" : path)];

function showBar() {
  const groups = Object.entries(GROUPS).map(([group, name]) => {
    const members = parts.filter((part) => part.group === group);
    const mixed = group === "result" && members.some((part) => part.holds.includes("text"));
    return { group, name: mixed ? `${name} and text sent with them` : name, tokens: total(members) };
  });
  const [shownParts, shownGroups] = [parts, groups].map((all) => all.filter(({ tokens }) => tokens > 0));
  const describe = ({ name, tokens }) => `${name}: ${counted(tokens, "token")}`;
  const segments = (shownParts.length > MOST_SEGMENTS ? shownGroups : shownParts).map((part) => {
    const segment = element("span", `kind-${part.group}`);
    segment.style.flexGrow = part.tokens;
    segment.title = describe(part);
    return segment;
  });
  byId("bar").replaceChildren(...segments);
  byId("bar").ariaLabel = shownGroups.map(describe).join(", ");
  byId("legend").replaceChildren(
    ...shownGroups.map(({ group, name, tokens }) => element("li", `keyed kind-${group}`, `${name} `, element("b", "", number(tokens)))),
  );
}

function showTable() {
  const all = total(parts);
  const row = (className, name, tokens) =>
    element("tr", className, name, element("td", "number", number(tokens)), element("td", "number muted", percent(tokens / (all || 1))));
  const bySize = largestFirst();
  const listed = new Set(bySize.slice(0, MOST_ROWS));
  const ordered = byId("by-size").checked ? [...listed] : parts.filter((part) => listed.has(part));
  const rows = ordered.map((part) => {
    const preview = part.kind === "template" ? "The rest: role markers, and what the model's format adds" : part.preview;
    const size = element("span", "meter");
    size.style.width = `${(100 * part.tokens) / (bySize[0].tokens || 1)}%`;
    const cell = element("td", "", element("div", "keyed", ...title(part)), element("small", "preview clipped", preview), size);
    return row(`kind-${part.group}`, cell, part.tokens);
  });
  byId("parts").replaceChildren(...rows);
  const rest = bySize.slice(MOST_ROWS);
  byId("parts-total").replaceChildren(
    ...(rest.length ? [row("", element("td", "", counted(rest.length, "smaller part")), total(rest))] : []),
    row("total", element("td", "", "Total"), all),
  );
}

byId("part-order").addEventListener("change", showTable);
