// Decides whether the box holds a text or a request, and turns it into request bodies.
//
// A pasted request is never serialised again: JavaScript would round big integers, write 1.0 as 1 and move numeric
// keys to the front, and each of these changes the count.

import { JsonSlip, scanJson } from "./json.js";

// The page sets these itself.
const OWN_FIELDS = ["model", "models", "pieces", "include_prompt"];
const ROLES = ["system", "developer", "user", "assistant", "tool", "function"];
const ITEM_TYPES = ["function_call", "function_call_output", "reasoning"];
// Those that hold more than a number or a flag.
const REQUEST_FIELDS = `model models format messages system input instructions text tools tool_choice reasoning thinking
  reasoning_effort response_format output_config stop stop_sequences stream_options include metadata client_metadata user
  conversation previous_response_id context_management prompt_cache_key prompt_cache_options prompt_cache_retention
  safety_identifier service_tier truncation chat_template_kwargs cache_salt request_id logit_bias moderation session_id
  background_options mm_processor_kwargs structured_outputs stop_token_ids vllm_xargs`.split(/\s+/);

// These find a request in text that is not JSON, so any quotes will do, or none.
const QUOTE = `\\\\?["'‘’“”]`;
const field = (names) => `\\b(?:${names.join("|")})(?:${QUOTE})?\\s*:`;
const HAS_MESSAGE = new RegExp(`${field(["role"])}\\s*${QUOTE}(?:${ROLES.join("|")})${QUOTE}`);
const TELLING_FIELD = field(["model", "messages", "system", "tools", "input", "instructions", "max_tokens", "role"]);
const HAS_FIELD = new RegExp(TELLING_FIELD);
const PREAMBLE = /^(?:```\w*\s*)?(?:(?:\/\/.*|\/\*.*\*\/)\s+){0,20}/;
const OPENS_OBJECT = new RegExp(`^(?:\\[\\s*)?\\{\\s*(?:${QUOTE}|\\w+\\s*:|/[/*]|#)`);
const OPENS_WITH_FIELD = new RegExp(`^"${TELLING_FIELD}`);

/**
 * `mode` is auto, text or request. Gives `isRequest`; `doubt`, where Auto may have chosen wrongly; and `body(fields)`,
 * the JSON text with those fields added. A request with a slip throws a JsonSlip: it is never counted as a text instead.
 */
export function readSubject(source, mode) {
  const { members, doubt } = mode === "text" ? {} : readRequest(source, mode === "request");
  const rest = members ?? [`"text":${JSON.stringify(source)}`];
  const added = (fields) => Object.entries(fields).map(([name, value]) => `"${name}":${JSON.stringify(value)}`);
  return { isRequest: Boolean(members), doubt, body: (fields) => `{${[...added(fields), ...rest].join(",")}}` };
}

function readRequest(source, required) {
  const json = source.trim();
  let members;
  try {
    members = scanJson(json);
  } catch (slip) {
    if (!required && !isMeantAsRequest(json)) return { doubt: embeddedRequest(json) };
    throw new JsonSlip(source.length - source.trimStart().length + slip.offset, slip.message);
  }
  const value = JSON.parse(json);
  if (!required && !isRequest(value)) return { doubt: lookalike(value) ?? embeddedRequest(json) };
  if (Array.isArray(value)) return { members: [`"messages":${json}`] };
  if (!json.startsWith("{")) throw new Error("A request is a JSON object, or a list of messages.");
  return { members: members.filter(({ name }) => !OWN_FIELDS.includes(name)).map(({ text }) => text) };
}

function isMeantAsRequest(broken) {
  const start = broken.replace(PREAMBLE, "");
  return OPENS_WITH_FIELD.test(start) || (OPENS_OBJECT.test(start) && HAS_FIELD.test(start));
}

const isMessage = (item) =>
  ITEM_TYPES.includes(item?.type) || (ROLES.includes(item?.role) && ("content" in item || "tool_calls" in item));
const isHistory = (value) => Array.isArray(value) && value.some(isMessage);
const promptField = (value) => ["messages", "input", "instructions"].find((name) => value?.[name] != null);

/** Many documents have an `input` or `instructions`. A request has messages, or nothing that a count would leave out. */
function isRequest(value) {
  if ([value, value?.messages, value?.input].some(isHistory)) return true;
  const named = typeof value?.model === "string";
  const prompted = named ? promptField(value) || typeof value.text === "string" : typeof value?.input === "string";
  return Boolean(prompted) && !foreignField(value);
}

function foreignField(value) {
  const isSetting = (name) => "model" in value && (value[name] === null || ["number", "boolean"].includes(typeof value[name]));
  return Object.keys(value).find((name) => !REQUEST_FIELDS.includes(name) && !isSetting(name));
}

function lookalike(value) {
  const name = promptField(value);
  if (!name) return undefined;
  const foreign = foreignField(value)?.slice(0, 40);
  return `It has “${name}”, but ${foreign ? `“${foreign}” is not a field of a request` : "no model and no messages"}.`;
}

function embeddedRequest(text) {
  return HAS_MESSAGE.test(text) ? "It holds chat messages. To count them as a request, paste the request's JSON alone." : undefined;
}
