// What the views share. Everything from the server becomes a text node.

import { element } from "/page/dom.js";

export const time = (iso) => iso.replace("T", " ").replace("Z", "");
export const minute = (iso) => `${time(iso).slice(0, 16)} UTC`;
export const day = (iso) => new Date(iso).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** Exact: a token of the balance is worth $0.000005. */
export const money = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 12 }).format;

export const keyName = ({ id, label }) => (label ? `“${label}” (${id})` : id);

/** `name` stands above the value where a phone has no room for the table's head. */
export function cell(value, note, { className = "", name } = {}) {
  const node = element("td", className, value, note ? element("small", "", note) : "");
  if (name) node.dataset.name = name;
  return node;
}

export const figure = (value, note, name) => cell(value, note, { className: "number", name });
