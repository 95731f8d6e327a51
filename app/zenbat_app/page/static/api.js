// Calls to the server, and the key that they carry. Paths are relative, so a proxy may serve us under a prefix.

import { recall, remember } from "./storage.js";

let key = recall("key");

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const currentKey = () => key;

/** Takes a key, or a link that ends in one. */
export function setKey(value) {
  const fragment = value.match(/#(key=.*)/)?.[1];
  // In a form's encoding, a bare + would be a space.
  key = (fragment ? new URLSearchParams(fragment.replaceAll("+", "%2B")).get("key") : value).trim();
  remember("key", key);
}

/** Takes the key out of a `#key=...` link, and out of the address bar. Returns whether there was one. */
export function takeKeyFromLink() {
  if (!location.hash.startsWith("#key=")) return false;
  setKey(location.hash);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export const urlOf = (path) => new URL(`.${path}`, location.href).href;

/** A GET, or with `body`, which is JSON text, a POST. */
export async function call(path, body, signal) {
  if (/[^ -~]/.test(key)) throw new ApiError(401, "Invalid API key");
  const headers = { ...(key && { authorization: `Bearer ${key}` }), ...(body && { "content-type": "application/json" }) };
  const response = await fetch(urlOf(path), { method: body ? "POST" : "GET", headers, body, signal }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  // Whatever came back, a newer input has taken this one's place.
  signal?.throwIfAborted();
  if (!response) throw new ApiError(0, "The server cannot be reached.");
  if (response.ok && reply) return reply;
  throw new ApiError(response.status, reply?.error?.message ?? `The server gave no usable reply (status ${response.status}).`);
}

export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
