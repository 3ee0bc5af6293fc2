// What is always in sight: which robot this is, its mode and fault, and the stop.
import { command } from "./api.js";
import { byId, write } from "./dom.js";

const ROBOTS = { sim: "SIMULATED", external: "REAL ROBOT" };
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

export function showHeader(state, silence) {
  const { cell, twin, campaign } = silence ? {} : state;
  const mode = twin?.mode ?? "not live", fault = twin?.fault;
  write(byId("silence"), silence);
  write(byId("mode"), mode, twin?.mode ?? "");
  write(byId("robot"), ROBOTS[cell?.robot] ?? "ROBOT UNKNOWN", cell?.robot ?? "");
  const named = state && [state.cell.profile, state.cell.fingerprint.slice(0, 12), state.cell.where];
  write(byId("profile"), named?.filter(Boolean).join(" · "));
  write(byId("fault"), fault && `${mode === "waiting" ? "Waiting for the robot" : "Held until resumed"} (${fault}).`);
  write(byId("problem"), cell?.count > 1 ? "More than one cell is heard here, so only STOP and cancel are sent. Give each its own namespace or domain." : cell?.problem);
  byId("resume").disabled = mode !== "held" || Boolean(campaign?.running);
  const title = `${mode} · twinloop`;
  if (document.title !== title) document.title = title;
}
