// What outlasts a reload, in this tab only. A browser that blocks site data throws at any use of storage.

export function recall(name) {
  try {
    return sessionStorage.getItem(`zenbat.${name}`) ?? "";
  } catch {
    return "";
  }
}

export function remember(name, value) {
  try {
    if (value) sessionStorage.setItem(`zenbat.${name}`, value);
    else sessionStorage.removeItem(`zenbat.${name}`);
  } catch {
    // The page works without it.
  }
}
