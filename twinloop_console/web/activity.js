// The goal and the campaign that are running or ran last, whoever started them.
import { attempt, command } from "./api.js";
import { byId, list, make, rebuild, words, write } from "./dom.js";

const SILENT_S = 3;
const TONES = { succeeded: "good", qualified: "good", cancelled: "warn", inconclusive: "warn" };
let goal = null, campaign = null, pausing = null;

const cancel = (button, output, { kind, id }) => attempt(button, output, async () => void (await command("cancel", { kind, id })));
byId("cancel").addEventListener("click", () => cancel(byId("cancel"), byId("cancel-said"), goal));
byId("pause").addEventListener("click", () => (pausing = campaign.id));
byId("pause-no").addEventListener("click", () => (pausing = null));
byId("pause-yes").addEventListener("click", () => cancel(byId("pause-yes"), byId("pause-said"), { kind: "campaign", id: pausing }));

function headline() {
  if (!goal) return ["Idle", ""];
  if (goal.running && goal.age_s > SILENT_S) return [`No word for ${goal.age_s.toFixed(0)} s`, "bad"];
  if (goal.running) return [goal.cancelling ? "Cancelling…" : goal.steps.at(-1)?.step ?? "Starting…", ""];
  if (goal.withheld) return ["Ended", ""];
  return goal.result?.outcome ? [goal.result.outcome, TONES[goal.result.outcome] ?? "bad"] : ["Outcome not heard", "warn"];
}

function explanation([withheld, result]) {
  if (withheld) return [make("p", { className: "quiet" }, "The skill’s own claim is not shown, so that it cannot sway a verdict.")];
  if (!result?.outcome) return [];
  const causes = result.reasons.length ? result.reasons : result.fault ? [result] : [];
  return [list(causes.map(({ fault, message }) => `${fault}: ${message}`), "bad"), list(result.warnings, "warn")];
}

function stepRows(steps) {
  const row = (className, time_s, text) => make("li", { className }, make("span", {}, `${time_s.toFixed(1)} s`), make("span", {}, text));
  return steps.flatMap(({ step, attempt: number, elapsed_s, recovering_from }) => [
    recovering_from && row("recovery", elapsed_s, `${recovering_from}. Recovering: attempt ${number}`),
    row("", elapsed_s, step),
  ]).reverse();
}

function showGoal() {
  const name = goal?.label ?? (goal?.kind === "move" ? "a commissioning move" : "a skill that was not sent from here");
  const recoveries = (goal?.steps.at(-1)?.attempt ?? 1) - 1;
  const counted = recoveries ? `${recoveries} ${recoveries > 1 ? "recoveries" : "recovery"} · ` : "";
  write(byId("goal-title"), goal ? `${goal.running ? "Running" : "Last"}: ${name}` : "No goal yet");
  write(byId("step"), ...headline());
  write(byId("elapsed"), goal?.steps.length ? `${counted}${goal.elapsed_s.toFixed(0)} s` : "");
  byId("cancel").hidden = !goal?.running || Boolean(campaign?.running);
  rebuild(byId("result"), [goal?.withheld && !goal.running, goal?.result], explanation);
  rebuild(byId("steps"), goal?.steps ?? [], stepRows);
}

function campaignRows({ running, silent, result, planned, counted, successes, at_least, evidence, evidence_reason, last_trial }) {
  if (!running) {
    const finished = result?.state === "finished", verdict = finished ? words(result.verdict) : result?.state ?? (result?.refusal ? "refused" : "Outcome not heard");
    return [
      make("h3", { className: finished ? TONES[result.verdict] ?? "bad" : "warn" }, verdict),
      result?.refusal && make("p", { className: "bad" }, result.refusal),
      result?.overview && make("details", {}, make("summary", {}, result.overview.split("\n")[0]), make("p", { className: "overview" }, result.overview.replace(/^.*\n/, ""))),
    ];
  }
  if (!planned) return [make("p", {}, "Starting…")];
  return [
    silent && make("p", { className: "bad" }, "The campaign is not being heard."),
    make("progress", { max: planned, value: counted }),
    make("p", {}, make("b", {}, `${counted} of ${planned} ${planned === 1 ? "trial" : "trials"}`), `, ${successes} succeeded${counted ? `: so far, at least ${at_least}` : ""}.`),
    make("p", { className: evidence === "hardware" ? "" : "warn" }, make("b", {}, `${evidence} evidence`), `: ${evidence_reason}.`),
    last_trial && make("p", { className: "quiet" }, `Last: ${last_trial}`),
  ];
}

export function showActivity(state) {
  if (state.goal?.id !== goal?.id) write(byId("cancel-said"), "");
  if (state.campaign?.id !== campaign?.id) write(byId("pause-said"), "");
  ({ goal, campaign } = state);
  showGoal();
  byId("campaign").hidden = !campaign;
  if (!campaign) return;
  write(byId("campaign-title"), `Campaign ${campaign.label ?? campaign.result?.name ?? ""}`);
  byId("pause").hidden = !campaign.running;
  byId("pausing").hidden = !campaign.running || pausing !== campaign.id;
  rebuild(byId("campaign-body"), { ...campaign, age_s: null, silent: campaign.age_s > SILENT_S }, campaignRows);
}
