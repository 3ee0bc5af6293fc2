// Running a skill, starting a campaign, installing a pack and swapping the profile.
import { attempt, command } from "./api.js";
import { byId, list, make, rebuild, words, write } from "./dom.js";
import { SkillChoice } from "./skill.js";

const MAX_PACK_BYTES = 64 << 20, MAX_PROTOCOL_BYTES = 256 << 10, WAKE_MS = 1200;
const [runForm, campaignForm, packForm, profileForm] = ["run", "campaign", "pack", "profile"].map((name) => byId(`${name}-form`));
const toRun = new SkillChoice(runForm, false), toQualify = new SkillChoice(campaignForm, true);
const outputOf = (form) => form.querySelector("output");
let preview = null, conducting = false, begun = false, conductedMs = -Infinity, listed = false, sent = null;

// What moves the robot is no submit button, so that Enter in a field cannot set it off.
for (const form of document.forms) form.addEventListener("submit", (event) => event.preventDefault());
function onPress(id, work) {
  const button = byId(id), { form } = button;
  button.addEventListener("click", () => form.reportValidity() && attempt(button, outputOf(form), () => work(form.elements)));
}

const tabs = [...document.querySelectorAll("[role=tab]")];
for (const chosen of tabs) {
  chosen.addEventListener("click", () => {
    for (const tab of tabs) {
      tab.ariaSelected = String(tab === chosen);
      byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
    if (!(runForm.hidden && campaignForm.hidden)) refresh();
  });
}

// The cell's refusal comes later, as the result of the goal.
async function conduct(order) {
  const { id, warning } = await command("campaign", order);
  sent = id;
  return warning;
}

function pausedRow({ name, headline }) {
  const button = make("button", { type: "button", disabled: true }, "Go on");
  button.dataset.needs = "idle";
  button.addEventListener("click", () => attempt(button, outputOf(campaignForm), () => conduct({ name, resume: true })));
  return make("p", { className: "row" }, make("span", {}, headline), button);
}

async function refresh(installed) {
  try {
    const { packs, problems, paused, profiles, operator, claim } = await command("catalogue");
    toRun.offer(packs, installed);
    toQualify.offer(packs, installed);
    rebuild(byId("paused"), paused, (rows) => rows.map(pausedRow));
    rebuild(byId("unusable"), problems, (lines) => [list(lines, "warn")]);
    rebuild(byId("profiles"), profiles, (names) => names.map((value) => make("option", { value })));
    byId("operator").value ||= operator;
    write(byId("attestation"), claim.level
      ? `${claim.operator} attests ${claim.level} evidence${claim.serial ? `, on the robot ${claim.serial}` : ""}.`
      : "Nothing is attested, so these trials are simulation evidence. For more, start the console with --attest.", claim.level ? "" : "warn");
  } catch (error) {
    write(outputOf(runForm), `The skills are not listed. ${error.message}`, "bad");
  }
}

onPress("run", async ({ commission }) => void (await command("run", { ...toRun.values, commission: commission.checked })));

campaignForm.elements.protocol.addEventListener("change", ({ target }) => (campaignForm.querySelector("fieldset").disabled = target.files.length > 0));
onPress("start", async ({ campaign, protocol: { files: [file] }, trials, threshold, seeds, plant }) => {
  if (file?.size > MAX_PROTOCOL_BYTES) throw new Error(`${file.name} is larger than 256 KiB. Is it the right file?`);
  const plan = file ? { protocol: await file.text() } : { ...toQualify.values, trials: trials.valueAsNumber, threshold: threshold.valueAsNumber, seeds: seeds.value || null, plant: plant.value || null };
  return conduct({ name: campaign.value, ...plan });
});

onPress("install", async ({ link, file: { files: [file] }, sha256, replace }) => {
  if (Boolean(file) === Boolean(link.value)) throw new Error("Give either a link or a file.");
  if (file?.size > MAX_PACK_BYTES) throw new Error(`${file.name} is larger than 64 MiB, the most for a pack.`);
  const order = { source: file?.name ?? link.value, sha256: sha256.value.trim(), replace: replace.checked };
  const pack = await (file ? command(`upload?${new URLSearchParams(order)}`, file) : command("install", order));
  packForm.reset();
  await refresh(pack.name);
  const signer = pack.signer ? `${pack.signer} (${pack.signer_trusted ? "trusted" : "not trusted here"})` : "nobody";
  return [`Installed ${pack.name}.`, `SHA-256 ${pack.sha256}`, `Signed by ${signer}.`, ...pack.changed_steps.map((change) => `Its evidence has lapsed: ${change}.`)].join("\n");
});

function previewRows({ before, after, differences, voided_certificates: voided, lapsed_campaigns: lapsed, warnings }) {
  const heading = (text, className = "") => make("h3", { className }, text);
  const count = (rows, noun) => `${rows.length} ${noun}${rows.length === 1 ? "" : "s"}`;
  return [
    make("p", {}, before === after ? "The fingerprint is the same." : `The fingerprint changes: ${before.slice(0, 12)} → ${after.slice(0, 12)}.`),
    list(warnings, "warn"),
    heading(`Voids ${count(voided, "certificate")}`, voided.length ? "bad" : ""),
    list(voided.map(({ skill, level, verdict, file }) => make("span", { title: file }, `${skill} (${level}, ${words(verdict)})`))),
    heading(`Lapses ${count(lapsed, "campaign")}`, lapsed.length ? "bad" : ""),
    list(lapsed),
    heading(`Changes ${count(differences, "value")}`),
    list(differences.map(({ key, a, b }) => make("span", {}, make("b", {}, key), `: ${JSON.stringify(a)} → ${JSON.stringify(b)}`)), "changes"),
  ];
}

function showPreview(shown) {
  preview = shown;
  rebuild(byId("preview"), shown, () => (shown ? previewRows(shown) : []));
  byId("swap").hidden = !shown;
  write(byId("swap"), shown && `Swap to ${shown.profile} (${shown.after.slice(0, 12)})`);
}

profileForm.addEventListener("input", () => showPreview(null));
onPress("compare", async ({ profile: { value: profile } }) => {
  showPreview(null);
  showPreview({ profile, ...(await command("preview", { profile })) });
  byId("swap").scrollIntoView({ block: "nearest" });
});
onPress("swap", async () => {
  const { profile, before, after } = preview;
  await command("swap", { profile, before, after }).finally(() => showPreview(null));
  return `The cell now uses ${profile} (${after.slice(0, 12)}).`;
});

// Where the skill in the form would put something, if it has such a place.
export function target() {
  const { target_x_m: x, target_y_m: y } = toRun.values.parameters;
  return !runForm.hidden && !conducting && x && y ? [Number(x), Number(y)] : null;
}

export function showForms(state, live) {
  const campaign = state?.campaign, [was, had] = [conducting, begun];
  [conducting, begun] = [Boolean(campaign?.running), Boolean(campaign?.running && campaign.planned)];
  if (state && (!listed || (was && !conducting) || had !== begun)) refresh();
  if (sent && sent === campaign?.id && campaign.result) {
    sent = null;
    if (campaign.result.refusal && !campaign.result.state) {
      write(outputOf(campaignForm), campaign.result.refusal, "bad");
      outputOf(campaignForm).scrollIntoView({ block: "nearest" });
    }
  }
  listed = Boolean(state);
  if (preview && live && preview.before !== state.cell.fingerprint) showPreview(null);
  if (conducting) conductedMs = performance.now(); // A doubled last verdict must not land on a button that moves up.
  const known = live && Boolean(state.cell.robot);
  const met = { live: known, idle: known && performance.now() - conductedMs > WAKE_MS && !state.goal?.running };
  for (const button of document.querySelectorAll("[data-needs]")) button.disabled = Boolean(button.ariaBusy) || !met[button.dataset.needs];
  write(byId("run"), known && state.cell.robot === "external" ? "Run on the real robot" : "Run");
}
