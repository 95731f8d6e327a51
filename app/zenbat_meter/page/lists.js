// The requests and the top-ups, newest first, a page at a time.

import { byId, counted, element, number } from "/page/dom.js";
import { ask } from "./api.js";
import { cell, figure, money, time } from "./format.js";

const [PAGE, LARGEST_PAGE] = [50, 1000];
const OUTCOMES = {
  open: "Running",
  completed: "Completed",
  hung_up: "Caller hung up",
  cancelled: "Cancelled before it began",
  failed: "Failed",
  cut: "Cut off by the model's server",
  lost: "Lost in a restart",
};
const BASES = {
  upstream: "Usage that the model reported",
  tokenizer: "Our count, where usage was missing",
  reservation: "Up to the output budget, as no usage came",
};

class PagedList {
  items = [];
  hasMore = false;

  constructor(name, cells) {
    Object.assign(this, { name, cells });
  }

  async #read(limit, after, signal) {
    return ask(`/v1/${this.name}?${new URLSearchParams({ limit, ...(after && { after }) })}`, { signal });
  }

  /** All from the newest back to the oldest on show, so that the reader's rows are still there. */
  async reread(signal) {
    const oldest = this.items.at(-1)?.id;
    const limit = oldest === undefined ? PAGE : Math.min(this.items.length + PAGE, LARGEST_PAGE);
    const items = [];
    for (let page; ; ) {
      page = await this.#read(limit, page?.last_id, signal);
      const end = page.data.findIndex(({ id }) => id === oldest) + 1 || page.data.length;
      items.push(...page.data.slice(0, end));
      const hasMore = page.has_more || end < page.data.length;
      if (oldest === undefined || items.at(-1)?.id === oldest || !hasMore) return { items, hasMore };
    }
  }

  async readOlder(signal) {
    const page = await this.#read(PAGE, this.items.at(-1).id, signal);
    return { items: [...this.items, ...page.data], hasMore: page.has_more };
  }

  show({ items, hasMore }, keys = []) {
    this.items = items;
    const labels = new Map(keys.map(({ id, label }) => [id, label]));
    const row = (item) => Object.assign(element("tr", "", ...this.cells(item, labels)), { id: `${this.name}-${item.id}` });
    byId(this.name).tBodies[0].replaceChildren(...items.map(row));
    byId(this.name).hidden = items.length === 0;
    byId(`no-${this.name}`).hidden = items.length > 0;
    byId(`older-${this.name}`).hidden = !hasMore;
  }
}

function basisOf({ status, basis, calls, cost, billed_tokens: billed }) {
  if (billed > 0) return BASES[basis] ?? basis;
  if (calls) return cost > 0 ? `Took a call instead of ${money(cost)}` : "Took a call";
  return status === "open" ? "Not settled yet" : "Not charged";
}

function requestCells(request, labels) {
  const { key_id: key, status, calls } = request;
  const isOpen = status === "open";
  const known = request.input_tokens || request.output_tokens;
  const used = (count, name) => figure(known ? number(count) : "–", "", name);
  const paid = calls ? counted(calls, "call") : isOpen ? "–" : money(request.paid);
  return [
    cell(time(request.time), request.id, { className: "identity" }),
    cell(request.model, request.endpoint),
    cell(labels.get(key) || key, labels.get(key) && key, { name: "Key" }),
    cell(OUTCOMES[status] ?? status, basisOf(request), { className: `status-${status}` }),
    used(request.input_tokens, "Input"),
    used(request.cached_tokens, "Cached"),
    used(request.output_tokens, "Output"),
    figure(isOpen ? "–" : number(request.billed_tokens), "", "Billed"),
    figure(paid, "", "Paid"),
  ];
}

function topUpCells({ time: at, kind, tokens, dollars }) {
  return [cell(time(at), kind === "correction" && "Correction"), figure(`${tokens > 0 ? "+" : ""}${number(tokens)}`), figure(money(dollars))];
}

export const LISTS = [new PagedList("requests", requestCells), new PagedList("top-ups", topUpCells)];
