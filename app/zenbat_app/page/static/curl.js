// The command that gives the same count from a POSIX shell.

import { currentKey, urlOf } from "./api.js";
import { byId, copiesOnClick, showStart } from "./dom.js";

const ROUTES = { messages: "/v1/messages/count_tokens", responses: "/v1/responses/input_tokens" };
// Linux refuses a program an argument of over 128 KB, and a UTF-16 unit may take three bytes.
const LONGEST_ARGUMENT = 30_000;
const SHOWN_CHARACTERS = 5_000;

let command = () => "";

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function showCurl(model, subject, format) {
  const usual = ROUTES[format] ?? "/v1/tokenize";
  const url = urlOf(model.endpoints.includes(usual) ? usual : "/v1/explain");
  command = () => curlCommand(url, subject.body({ model: model.id }));
  draw();
}

function curlCommand(url, body) {
  const key = byId("with-key").checked ? quote(`Authorization: Bearer ${currentKey()}`) : '"Authorization: Bearer $KEY"';
  const words = [`curl ${quote(url)}`, ...(currentKey() ? [`-H ${key}`] : []), "-H 'Content-Type: application/json'"];
  if (body.length <= LONGEST_ARGUMENT) return [...words, `-d ${quote(body)}`].join(" \\\n  ");
  // No line of a JSON text can be the bare word that ends the here-document.
  return [...words, `--data-binary @- <<'JSON'\n${body}\nJSON`].join(" \\\n  ");
}

function draw() {
  const cutNote = showStart(byId("curl"), command(), SHOWN_CHARACTERS);
  const keyNote = currentKey() && !byId("with-key").checked ? "Set KEY to your API key first. " : "";
  byId("curl-note").textContent = keyNote + cutNote;
  byId("with-key-label").hidden = !currentKey();
}

byId("with-key").addEventListener("change", draw);
copiesOnClick(byId("copy-curl"), () => command());
