// What stands in the count's place when there is none: the cause, and the way on.

import { byId, element, number } from "./dom.js";
import { moveCursor } from "./editor.js";
import { JsonSlip } from "./json.js";

const CONTEXT_CHARACTERS = 60;

let slipOffset = 0;

export function showFailure(error, source, model) {
  const isSlip = error instanceof JsonSlip;
  const unavailable = error.status === 503 && error.message.includes("unavailable for this model");
  const unknown = error.status === 400 && error.message.includes("unknown model");
  byId("error").textContent = isSlip ? showSlip(error, source) : error.message;
  byId("slip").hidden = byId("go-to-slip").hidden = !isSlip;
  byId("advice").replaceChildren(...(unavailable ? unavailableAdvice(model) : [advice(error, unknown)]));
  byId("other-model").hidden = !unavailable;
  // Sending the same input again helps only if the input was not at fault.
  byId("retry").hidden = !(unknown || error.status === 0 || error.status === 408 || error.status >= 429);
}

function unavailableAdvice({ id }) {
  return [
    `The server could not fetch or load the files of ${id}. Choose another model: “Compare all models” shows which ones work. `,
    "If you run this server, its log has the cause, and ",
    element("code", "", `zenbat pull ${id}`),
    " fetches the files.",
  ];
}

function advice({ status }, unknown) {
  if (unknown) return "The server's models have changed. Try again to get the new list.";
  if (status === 0) return "Check that the server is running, and your connection. Your text is kept.";
  return status === 413 ? "Count a smaller part here, or all of it with the zenbat count command." : "";
}

function showSlip({ offset, message }, source) {
  slipOffset = offset;
  const lines = source.slice(0, offset).split("\n");
  const line = lines.at(-1);
  const [character = "", ...rest] = source.slice(offset, offset + CONTEXT_CHARACTERS).split("\n")[0];
  const start = line.length > CONTEXT_CHARACTERS ? `…${line.slice(-CONTEXT_CHARACTERS)}` : line.trimStart();
  byId("slip").replaceChildren(start, element("mark", "", character || " "), rest.join(""));
  return `This request is not valid JSON. Line ${number(lines.length)}, column ${number([...line].length + 1)}: ${message}.`;
}

byId("go-to-slip").addEventListener("click", () => moveCursor(slipOffset));
byId("other-model").addEventListener("click", () => {
  byId("model").focus();
  byId("model").showPicker?.();
});
