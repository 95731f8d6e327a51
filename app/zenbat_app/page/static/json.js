// Reads JSON as text. `JSON.parse` cannot give a member's own spelling, and each browser reports a slip in its own
// words, at the place where it gave up: for a trailing comma, that is the bracket after it.

const SPACE = /[ \t\n\r]*/y;
const SCALAR = /(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)(?![\w.])/y;
const NOT_PLAIN = /["\\\x00-\x1f]/g;
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const CUT_SHORT = /^(?:\\(?:u[\da-fA-F]{0,3})?|[\w.+-]*)$/;
const USUAL_SLIPS = [
  [/^['‘’“”]/, "JSON needs straight double quotes here"],
  [/^```/, "a code fence is not part of JSON"],
  [/^(?:\/[/*]|#)/, "JSON has no comments"],
  [/^(?:True|False|None)\b/, "JSON spells these true, false and null"],
  [/^[\s\u200b]/, "this invisible character is not an ordinary space"],
];

export class JsonSlip extends Error {
  constructor(offset, cause) {
    super(cause);
    this.offset = offset;
  }
}

/** The name and the exact text of each member of a top-level object. Throws a JsonSlip at the first mistake. */
export function scanJson(json) {
  const members = [];
  const closers = [];
  let at = 0;
  // Where the last token ended.
  let end = 0;
  let member;

  function take(pattern) {
    pattern.lastIndex = at;
    if (!pattern.test(json)) return false;
    at = pattern.lastIndex;
    return true;
  }

  function next(length = 0) {
    end = at += length;
    take(SPACE);
  }

  function slip(cause, offset = at) {
    const rest = json.slice(at, at + 20);
    if (closers.length && CUT_SHORT.test(rest) && at + rest.length === json.length) {
      return new JsonSlip(json.length, "it ends too soon, as if it was cut off");
    }
    const usual = USUAL_SLIPS.find(([pattern]) => pattern.test(rest));
    return usual ? new JsonSlip(at, usual[1]) : new JsonSlip(offset, cause);
  }

  function string() {
    for (at++; ; ) {
      NOT_PLAIN.lastIndex = at;
      at = NOT_PLAIN.exec(json)?.index ?? json.length;
      if (json[at] === '"') return next(1);
      if (json[at] < " ") throw new JsonSlip(at, "a closing quote is missing, or this line break or tab needs an escape");
      if (!take(ESCAPE)) throw slip("this backslash starts no escape; write \\\\ for a backslash");
    }
  }

  function name() {
    const start = at;
    if (json[at] !== '"') throw slip("a name in double quotes should stand here");
    string();
    if (closers.length === 1) member = { name: JSON.parse(json.slice(start, end)), start };
    if (json[at] !== ":") throw slip("a colon is missing here", end);
    next(1);
  }

  // A loop, since deep nesting would overflow the stack.
  for (next(); ; ) {
    if (closers.at(-1) === "}") name();
    const closer = { "{": "}", "[": "]" }[json[at]];
    if (closer) {
      closers.push(closer);
      next(1);
      if (json[at] !== closer) continue;
      closers.pop();
      next(1);
    } else if (json[at] === '"') string();
    else if (take(SCALAR)) next();
    else throw slip("a value should stand here");

    for (;;) {
      if (closers.length === 1 && member) members.push({ name: member.name, text: json.slice(member.start, end) });
      if (json[at] !== closers.at(-1) || !closers.length) break;
      closers.pop();
      next(1);
    }
    if (!closers.length) {
      if (at === json.length) return members;
      throw json[at] === ":" ? new JsonSlip(0, "the opening { is missing") : slip("more follows the end of the request");
    }
    if (/[\]}]/.test(json[at])) throw slip(`${closers.at(-1)} should stand here`);
    if (json[at] !== ",") throw slip("a comma is missing here, or the quote before it needs a backslash", end);
    const comma = at;
    next(1);
    if (/[\]}]/.test(json[at])) throw new JsonSlip(comma, "this comma has nothing after it");
  }
}
