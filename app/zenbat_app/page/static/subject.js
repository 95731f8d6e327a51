// Turns what is in the box into request bodies.
//
// A pasted request is never serialised again: JavaScript would round big integers, write 1.0 as 1 and move numeric
// keys to the front, and each of these changes the count.

// The page sets these itself.
const OWN_FIELDS = ["model", "models", "pieces", "include_prompt"];
// A request with a slip in its JSON should get an error, rather than a count of it as a text.
const LOOKS_LIKE_A_REQUEST = /^(?:\{\s*"[^]*?(?<=")(?:messages|input|instructions)"\s*:|\[\s*\{[^{]*"role"\s*:)/;

/** `mode` is auto, text or request. Gives `isRequest`, and `body(fields)`: the JSON text with those fields added. */
export function readSubject(source, mode) {
  const members = mode === "text" ? null : requestMembers(source.trim(), mode === "request");
  const rest = members ?? [`"text":${JSON.stringify(source)}`];
  const added = (fields) => Object.entries(fields).map(([name, value]) => `"${name}":${JSON.stringify(value)}`);
  return { isRequest: members !== null, body: (fields) => `{${[...added(fields), ...rest].join(",")}}` };
}

function requestMembers(json, required) {
  let value;
  try {
    value = JSON.parse(json);
  } catch (error) {
    if (!required && !LOOKS_LIKE_A_REQUEST.test(json)) return null;
    throw new Error(`This request is not valid JSON: ${error.message}. To count it as it is, choose Text.`);
  }
  if (!required && !isRequest(value)) return null;
  if (Array.isArray(value)) return [`"messages":${json}`];
  if (!json.startsWith("{")) throw new Error("A request is a JSON object, or a list of messages.");
  return topLevelMembers(json).filter(({ name }) => !OWN_FIELDS.includes(name)).map(({ text }) => text);
}

function isRequest(value) {
  if (Array.isArray(value)) return value.length > 0 && value.every((message) => message?.role);
  return (value?.messages ?? value?.input ?? value?.instructions ?? (value?.model && value.text)) != null;
}

/** The name and the exact text of each member of an object, which must be valid JSON. */
function topLevelMembers(json) {
  const members = [];
  let depth = 0;
  let start = 1;
  let name = null;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') {
      const opening = at;
      while (json[++at] !== '"') if (json[at] === "\\") at++;
      name ??= JSON.parse(json.slice(opening, at + 1));
    } else if (character === "{" || character === "[") {
      depth++;
    } else if (character === "}" || character === "]") {
      depth--;
    }
    if (name !== null && (depth === 0 || (depth === 1 && character === ","))) {
      members.push({ name, text: json.slice(start, at) });
      start = at + 1;
      name = null;
    }
  }
  return members;
}
