// Calls to the server, with the key that the owner signed in with.

import { recall, remember } from "/page/storage.js";

let key = recall("account-key");

export const hasKey = () => key !== "";

export function setKey(value) {
  // A header cannot carry every character, and a real key is unchanged by this.
  key = encodeURIComponent(value.trim().toWellFormed());
  remember("account-key", key);
}

export async function send(path, { body, ...options } = {}) {
  const headers = { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }) };
  const response = await fetch(path, { ...options, headers, body: JSON.stringify(body), credentials: "omit" }).catch(() => null);
  if (!response) throw new Error("The server cannot be reached.");
  if (response.ok) return response;
  const reply = await response.json().catch(() => null);
  const message = reply?.error?.message ?? `The server gave no usable reply (status ${response.status}).`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const ask = async (path, options) => (await send(path, options)).json();
