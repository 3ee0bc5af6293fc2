// Calls on the console. The token is kept for this tab alone, and out of the address bar.
import { write } from "./dom.js";

if (location.hash) {
  sessionStorage.setItem("token", location.hash.slice(1));
  sessionStorage.setItem("query", location.search);
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => location.reload());

// Behind a proxy, the console cannot tell that this page came over a network with no TLS.
export const overheard = !isSecureContext && sessionStorage.getItem("query") !== "?send-token-without-tls";
export const token = overheard ? null : sessionStorage.getItem("token");

export class Refusal extends Error {}

// When, by the console's clock, the state on show was true. By it, the console knows a late command.
export const shown = { seen_s: null };

export async function request(path, timeout_s, options = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(timeout_s * 1000) });
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

// It is never sent again: a command that comes late is worse than one that fails.
export async function command(path, values = {}, timeout_s = 330) {
  let reply;
  try {
    const body = values instanceof Blob ? values : JSON.stringify({ ...values, ...shown });
    reply = await (await request(path, timeout_s, { method: "POST", body })).json();
  } catch (error) {
    throw error instanceof Refusal ? error : new Error("The console did not answer.");
  }
  if (reply.error) throw new Refusal(reply.error);
  return reply;
}

// Does `work` once at a time for a button, and shows in `output` what it returns or why it failed.
export async function attempt(button, output, work) {
  if (button.ariaBusy) return;
  Object.assign(button, { ariaBusy: "true", disabled: true });
  write(output, "Working…", "quiet");
  try {
    write(output, await work(), "");
  } catch (error) {
    write(output, error.message, "bad");
  } finally {
    Object.assign(button, { ariaBusy: null, disabled: Boolean(button.dataset.needs) });
  }
}
