// The balance, and what the account can do with it now.

import { byId, counted, dollars, element, number } from "/page/dom.js";
import { minute, time } from "./format.js";

// The largest output budget that a model allows by default.
const LOW_BALANCE = 65_536;
// An operator may allow larger budgets, but none comes near this.
const AMPLE_BALANCE = 1_000_000;

const tokens = (count) => counted(count, "token");
const say = (id, text) => (byId(id).textContent = text);

export function showStanding(account) {
  const { debt, reserved, daily_tokens: daily, spend_30_days: spend } = account;
  say("who", `${account.name} · ${account.plan} plan`);
  say("as-of", `As of ${time(account.now)} UTC`);
  say("spendable", number(account.spendable));
  say("spendable-note", reserved ? `tokens; open requests hold ${number(reserved)}` : "tokens");
  say("allowance", number(account.allowance));
  say("allowance-note", daily ? `left of ${number(daily)}; renews ${wait(account, account.allowance_renews)}` : "this plan has none");
  say("credit-name", debt ? "Debt" : "Credit");
  say("credit", number(debt || account.credit));
  say("credit-note", debt ? "tokens owed" : "tokens; never expires");
  say("spend", dollars(spend.dollars));
  say("spend-note", tokens(spend.tokens));

  const [level, verdict, ...advice] = judge(account);
  byId("standing").className = level;
  say("verdict", verdict);
  byId("advice").replaceChildren(...advice.filter(Boolean).map((line) => element("li", "", ...[line].flat())));
}

function judge(account) {
  const { spendable, debt, reserved } = account;
  if (account.suspended) {
    return ["stopped", "This account is suspended, so models refuse its requests.", "Ask whoever runs this server to lift that. You can still manage your keys."];
  }
  const capLeft = account.keys.find((key) => key.id === account.key_id)?.cap_left ?? Infinity;
  const stillWorks = [calls(account), "Counting tokens is free, and still works."];
  if (spendable === 0) {
    if (debt) return ["stopped", `This account owes ${tokens(debt)}, so requests paid in tokens are refused.`, renewal(account), topUp(account), ...stillWorks];
    if (reserved) return ["low", "Open requests hold all of the balance.", "What they do not use comes back as they finish.", renewal(account), topUp(account)];
    return ["stopped", "The balance is empty, so requests paid in tokens are refused.", renewal(account), topUp(account), ...stillWorks];
  }
  if (capLeft <= 0) {
    return ["stopped", "This key has reached its spending cap.", "The account still has tokens. Use another of its keys, or ask for a new one.", ...stillWorks];
  }
  if (capLeft < Math.min(spendable, LOW_BALANCE)) {
    return ["low", `This key can spend ${tokens(capLeft)} more before it reaches its cap.`, budget(capLeft), calls(account)];
  }
  if (spendable < LOW_BALANCE) {
    return ["low", `You can spend ${tokens(spendable)} now.`, budget(spendable), renewal(account), topUp(account), calls(account)];
  }
  return ["", "You can send requests.", budget(Math.min(spendable, capLeft)), calls(account)];
}

const budget = (most) => most < AMPLE_BALANCE && `A request is accepted only if its output budget (max_tokens) is at most ${number(most)}.`;

function renewal(account) {
  const { debt, daily_tokens: daily, allowance_renews: renews, spendable_after_renewal: left, spendable_again: again } = account;
  if (!daily) return "This plan has no daily allowance, so waiting does not help.";
  const renewed = `The allowance of ${tokens(daily)} renews at 00:00 UTC, ${wait(account, renews)}.`;
  if (!debt) return renewed;
  if (debt < daily) return `${renewed} It repays the debt first, which leaves ${tokens(left)}.`;
  return `${renewed} All of it goes to the debt.${again ? ` Without a top-up, you can spend again from ${minute(again)}.` : ""}`;
}

function topUp({ debt, plan_page: page }) {
  const lead = debt ? `To go on now, add more than ${tokens(debt)} of credit, or take a larger plan` : "For more now, add credit or take a larger plan";
  // The setting's default is this page, which sells nothing.
  if (page === "/usage") return `${lead}: ask whoever runs this server.`;
  const href = /^(?:https?:\/\/|\/)\S*$/i.test(page) ? page : /^[\w-]+(?:\.[\w-]+)+(?:[:/?#]\S*)?$/.test(page) && `https://${page}`;
  return [`${lead}: `, href ? Object.assign(element("a", "", page), { href }) : page];
}

function calls(account) {
  const { calls_left: left, calls_per_period: all, calls_renew: renew } = account;
  const when = `at ${renew.slice(11, 16)} UTC, ${wait(account, renew)}`;
  return all > 0 && `Models metered in calls take no tokens: ${number(left)} of ${counted(all, "call")} left. They renew ${when}.`;
}

/** By the server's clock, which is the one that renews. */
function wait({ now }, until) {
  const minutes = Math.max(1, Math.ceil((Date.parse(until) - Date.parse(now)) / 60_000));
  const [hours, rest] = [Math.floor(minutes / 60), minutes % 60];
  return ["in", hours && `${hours}\u00a0h`, rest && `${rest}\u00a0min`].filter(Boolean).join(" ");
}
