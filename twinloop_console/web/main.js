// Asks for the cell's state, and decides whether what is shown is live.
import { showActivity } from "./activity.js";
import { Refusal, overheard, request, shown, token } from "./api.js";
import { showForms, target } from "./forms.js";
import { showHeader } from "./header.js";
import { showPrompt } from "./prompt.js";
import { film, showSenses } from "./senses.js";
import { showStage } from "./stage.js";

// Drawing faster would take time from the twin, where the browser shares a small machine with it.
const PERIOD_MS = 200, HIDDEN_MS = 1000, STALE_S = 1.5, HISTORY_S = 60;
let state = null, scene = null, rows = [], askedMs = 0;
let failure = token ? null : "This page has no token. Open the whole link that the console printed.";
if (overheard) failure = "NOT LIVE. This page came from another machine without TLS, so it does not send its token. Use an SSH tunnel, or start the console with --tls.";

// An answer is as old as its question, however long it took to come.
function silence() {
  const waited_s = (performance.now() - askedMs) / 1000, since = (age_s) => `${age_s.toFixed(0)} s`;
  if (failure) return failure;
  if (!state) return "Connecting to the console…";
  if (waited_s > STALE_S) return `NOT LIVE. The console has not answered for ${since(waited_s)}. The robot may be moving, and STOP may not reach it.`;
  if (state.age_s === null) return `No cell yet at ${state.cell.where}. Start one with “twinloop up”.`;
  if (state.age_s + waited_s > STALE_S) return `NOT LIVE. The twin has not been heard for ${since(state.age_s + waited_s)}. The robot may be moving, and STOP may not reach it.`;
  return null;
}

function show() {
  const why = silence(), live = !why;
  document.body.classList.toggle("stale", !live);
  showHeader(state, why);
  showStage(state, scene, live, target());
  showForms(state, live);
  if (!state) return;
  showPrompt(state, live);
  showActivity(state);
  showSenses(state, rows);
}

async function poll() {
  const startedMs = performance.now();
  try {
    const query = new URLSearchParams({ scene: scene?.id ?? "", since_s: rows.at(-1)?.[0] ?? 0 });
    state = await (await request(`state?${query}`, 5)).json();
    [askedMs, failure, shown.seen_s] = [startedMs, null, state.twin_heard_s];
    if ("scene" in state) scene = state.scene;
    rows = [...rows, ...state.history].filter((row, _, all) => row[0] > all.at(-1)[0] - HISTORY_S);
  } catch (error) {
    failure = error instanceof Refusal ? `NOT LIVE. ${error.message}` : null;
  }
  const slow = document.hidden || askedMs !== startedMs;
  setTimeout(poll, startedMs + (slow ? HIDDEN_MS : PERIOD_MS) - performance.now());
  show();
}

show();
setInterval(() => silence() && show(), 250);
document.addEventListener("visibilitychange", show);
if (token) {
  poll();
  film();
}
