// A campaign's question. Its buttons are made for it alone, carry its id, and wake only after a
// moment, so that a doubled or a late press cannot answer the next one.
import { command } from "./api.js";
import { byId, make, rebuild, write } from "./dom.js";

const WAKE_MS = 1200;
const TITLES = { clear: "Clear the cell", set_up: "Set up the start", verdict: "Your verdict" };
const operator = byId("operator"), note = byId("note"), said = byId("prompt-said");
let shownMs = 0, answered = null;

operator.value = sessionStorage.getItem("operator") ?? "";
operator.addEventListener("input", () => sessionStorage.setItem("operator", operator.value));

async function send({ id, kind }, answer) {
  if (answered === id) return;
  if (kind === "verdict" && !operator.value.trim()) {
    write(said, "Give your name, for the record.", "bad");
    return operator.focus();
  }
  answered = id;
  try {
    await command("answer", { id, answer, operator: operator.value.trim(), note: note.value });
  } catch (error) {
    answered = null;
    write(said, error.message, "bad");
  }
}

export function showPrompt({ prompt }, live) {
  const button = (answer) => make("button", { value: answer, onclick: () => send(prompt, answer) }, answer);
  byId("prompt").hidden = !prompt;
  if (rebuild(byId("answers"), prompt?.id, () => prompt?.answers.map(button) ?? []) && prompt) {
    [shownMs, note.value] = [performance.now(), ""];
    const about = [TITLES[prompt.kind] ?? prompt.kind, `seed ${prompt.seed}`, prompt.specimen];
    write(byId("prompt-title"), about.filter(Boolean).join(" · "));
    write(byId("prompt-text"), prompt.text);
    write(said, "");
    byId("note-row").hidden = prompt.kind !== "verdict";
    byId("prompt").scrollIntoView({ block: "nearest" });
  }
  const asleep = !live || answered === prompt?.id || performance.now() - shownMs < WAKE_MS;
  for (const each of byId("answers").children) each.disabled = asleep;
}
