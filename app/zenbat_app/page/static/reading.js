// Says how the input was read, and offers the other way.

import { byId } from "./dom.js";

const REQUESTS = {
  chat: "a Chat Completions request",
  messages: "an Anthropic Messages request",
  responses: "a Responses request",
  text: "a request, of which only “text” is counted",
};

let otherMode = "text";

const radio = (mode) => document.querySelector(`[name=mode][value=${mode}]`);

export const chosenMode = () => document.querySelector("[name=mode]:checked").value;
export const chooseMode = (mode) => radio(mode).click();

/** `format` is the server's word, where it has given one. */
export function showReading({ isRequest, doubt = "" }, format) {
  otherMode = isRequest ? "text" : "request";
  byId("read-as").textContent = isRequest ? (REQUESTS[format] ?? "a request") : "plain text";
  byId("switch-mode").textContent = isRequest ? "Count as text" : "Count as a request";
  byId("doubt").textContent = doubt;
}

byId("switch-mode").addEventListener("click", () => chooseMode(otherMode));
