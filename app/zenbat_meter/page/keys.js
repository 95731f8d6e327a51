// The account's keys, and the dialogs that make, replace and revoke one.

import { byId, copiesOnClick, counted, element, number, onClick } from "/page/dom.js";
import { ask, setKey } from "./api.js";
import { cell, keyName, minute } from "./format.js";

let ownId;
let listener;

/** `changed` follows any change, and `revokedOwn` the end of the key that the page uses. */
export function onKeys(listeners) {
  listener = listeners;
}

export function showKeys({ keys, key_id: id }) {
  ownId = id;
  const activeFirst = keys.toSorted((a, b) => (b.state === "active") - (a.state === "active"));
  const isLast = keys.filter((key) => key.state === "active").length === 1;
  const rows = activeFirst.map((key) => {
    const cells = [cell(key.label || key.id, key.label && key.id), stateCell(key), cell(limits(key), "", { name: "Limits" }), actions(key, isLast)];
    return Object.assign(element("tr", key.state === "active" ? "" : "muted", ...cells), { id: `key-${key.id}` });
  });
  byId("keys").tBodies[0].replaceChildren(...rows);
}

function stateCell({ id, state, created, revoked, expires }) {
  if (state === "revoked") return cell("Revoked", minute(revoked));
  if (state === "expired") return cell("Expired", minute(expires));
  return cell(id === ownId ? "Active, in use here" : "Active", `Made ${minute(created)}`);
}

function limits({ spending_cap: cap, cap_left: left, expires, models }) {
  const lines = [
    cap !== null && `${number(left)} of ${counted(cap, "token")} left`,
    expires && `Until ${minute(expires)}`,
    models && `Only ${models.join(", ")}`,
  ].filter(Boolean);
  return element("div", "", ...(lines.length ? lines : ["None"]).map((line) => element("div", "", line)));
}

function actions(key, isLast) {
  const button = (verb, action) => {
    const node = Object.assign(element("button", "", verb), { id: `${verb.toLowerCase()}-${key.id}`, ariaLabel: `${verb} ${keyName(key)}` });
    node.addEventListener("click", action);
    return node;
  };
  if (key.state !== "active") return element("td");
  if (!key.revocable) return cell("", "Needs a key with fewer limits", { className: "actions" });
  return element("td", "actions", button("Replace", () => replace(key)), button("Revoke", () => revoke(key, isLast)));
}

const pathOf = ({ id }) => `/v1/keys/${encodeURIComponent(id)}`;

function replace(key) {
  confirm("Replace", key, "It stops working at once, and you get a new key with the same label and limits.", async () => {
    const made = await ask(`${pathOf(key)}/rotate`, { method: "POST" });
    if (key.id === ownId) setKey(made.key);
    return () => reveal(made);
  });
}

function revoke(key, isLast) {
  const warnings = [
    "It stops working at once, and this cannot be undone.",
    key.id === ownId && "You signed in with it, so you will be signed out.",
    isLast && "It is the account's last key: only the operator could give you another. Replace it to keep access.",
  ];
  confirm("Revoke", key, warnings.filter(Boolean).join(" "), async () => {
    await ask(pathOf(key), { method: "DELETE" });
    return key.id === ownId ? listener.revokedOwn : listener.changed;
  });
}

function confirm(verb, key, text, action) {
  byId("confirm-title").textContent = `${verb} ${keyName(key)}?`;
  byId("confirm-text").textContent = text;
  byId("confirmed").textContent = `${verb} key`;
  open(byId("confirm"), action);
}

/** `action` gives what to do once the dialog has closed. If it fails, the dialog stays and shows why. */
function open(dialog, action) {
  const [form, problem] = [dialog.querySelector("form"), dialog.querySelector(".error")];
  problem.textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = true;
    try {
      const next = await action();
      dialog.close();
      next();
    } catch (error) {
      problem.textContent = error.status ? error.message : `${error.message} Refresh to see whether the change was made.`;
      if (!dialog.open) dialog.showModal();
    } finally {
      form.ariaBusy = null;
    }
  };
  dialog.showModal();
}

function reveal({ key }) {
  byId("secret").textContent = key;
  byId("reveal").showModal();
  listener.changed();
}

onClick("new-key", () => {
  byId("create").querySelector("form").reset();
  open(byId("create"), async () => {
    const models = byId("only-models").value.split(",").map((id) => id.trim()).filter(Boolean);
    const body = {
      label: byId("label").value,
      ...(byId("cap").value && { spending_cap: byId("cap").valueAsNumber }),
      ...(byId("expires").value && { expires: byId("expires").value }),
      ...(models.length && { models }),
    };
    const made = await ask("/v1/keys", { method: "POST", body });
    return () => reveal(made);
  });
});
for (const button of document.querySelectorAll("dialog .close")) button.addEventListener("click", () => button.closest("dialog").close());
byId("reveal").addEventListener("close", () => {
  byId("secret").textContent = "";
  // The button that began this may be gone.
  byId("new-key").focus();
});
copiesOnClick(byId("copy-key"), () => byId("secret").textContent);
