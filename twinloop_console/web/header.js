// What is always in sight: which robot this is, its mode and fault, and the stop.
import { command } from "./api.js";
import { byId, write } from "./dom.js";

const ROBOTS = { sim: "SIMULATED", plant: "PRACTICE ON THE PLANT", external: "REAL ROBOT" };
// One each, so that a late answer to a resume cannot wipe the warning of a lost stop.
const [alarm, refusal] = ["alarm", "refusal"].map((id) => {
  byId(id).addEventListener("click", () => write(byId(id), ""));
  return (text) => write(byId(id), text && `${text} (Click to dismiss.)`);
});

async function stop() {
  try {
    await command("stop", {}, 4);
    alarm("");
  } catch (error) {
    alarm(`STOP IS NOT CONFIRMED. ${error.message} Use the robot’s emergency stop.`);
  }
}

// On the press, since a hurried finger may slide off before it lets go. A click with no count is a key's.
byId("stop").addEventListener("pointerdown", stop);
byId("stop").addEventListener("click", (event) => event.detail || stop());
byId("resume").addEventListener("click", () => command("resume").then(() => refusal(""), (error) => refusal(error.message)));

function holding({ mode, fault, by_campaign }, campaign) {
  if (mode === "waiting") return `Waiting for the robot (${fault}).`;
  if (mode === "braking") return `Braking, and then held until resumed (${fault}).`;
  if (!by_campaign) return `Held until resumed (${fault}).`;
  return campaign?.running ? "The campaign holds the arm." : "Held until resumed, as a campaign left it.";
}

export function showHeader(state, silence) {
  const { cell, twin, campaign } = silence ? {} : state;
  const mode = twin?.mode ?? "not live", fault = twin?.fault;
  write(byId("silence"), silence);
  write(byId("mode"), ...(mode === "ready" && twin.hindrance ? ["not ready", "held"] : [mode, twin?.mode ?? ""]));
  write(byId("robot"), ROBOTS[cell?.robot] ?? "ROBOT UNKNOWN", cell?.robot ?? "");
  const named = state && [state.cell.profile, state.cell.fingerprint.slice(0, 12), state.cell.where];
  write(byId("profile"), named?.filter(Boolean).join(" · "));
  write(byId("fault"), fault && holding(twin, campaign), twin?.by_campaign ? "banner calm" : "banner warn");
  write(byId("hindrance"), twin?.hindrance && mode !== "waiting" ? `The arm may not move (${twin.hindrance}).` : "");
  write(byId("problem"), cell?.count > 1 ? "More than one cell is heard here, so only STOP and cancel are sent. Give each its own namespace or domain." : cell?.problem);
  byId("resume").disabled = mode !== "held" || Boolean(campaign?.running);
  const title = `${mode} · twinloop`;
  if (document.title !== title) document.title = title;
}
