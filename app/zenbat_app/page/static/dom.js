// Small helpers for the views. A string only ever becomes a text node.

export const byId = (id) => document.getElementById(id);
export const onClick = (id, action) => byId(id).addEventListener("click", action);

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const number = new Intl.NumberFormat("en").format;
export const plural = (count, noun) => (count === 1 ? noun : `${noun}s`);
export const counted = (count, noun) => `${number(count)} ${plural(count, noun)}`;
export const sum = (numbers) => numbers.reduce((total, value) => total + value, 0);

/** To the cent, or below a dollar to three digits. */
export function dollars(amount) {
  const digits = amount > 0 && amount < 1 ? Math.min(20, 2 - Math.floor(Math.log10(amount))) : 2;
  return new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: digits }).format(amount);
}

export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

/** Shows the start of a text, as laying out megabytes would freeze the page. Returns a note if some is left out. */
export function showStart(node, text, limit) {
  const cut = text.length > limit;
  node.textContent = cut ? `${text.slice(0, limit).replace(/[\ud800-\udbff]$/, "")}…` : text;
  return cut ? "Only the start is shown. The button copies all of it." : "";
}

export function copiesOnClick(button, getText) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    button.textContent = (await copy(getText())) ? "Copied" : "The browser refused";
    setTimeout(() => (button.textContent = label), 1500);
  });
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  // A server reached over plain HTTP, other than on localhost, has no Clipboard API.
  const supply = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", supply, { once: true });
  return document.execCommand("copy");
}
