// The camera, the charts and each node's health.
import { request } from "./api.js";
import { byId, make, rebuild, write } from "./dom.js";

const PICTURE_MS = 500, PICTURE_KEPT_MS = 2000, CHART_MS = 900, NODE_SILENT_S = 3, STREAM_SILENT_S = 1;
const charts = [
  [new Chart(byId("lag"), "Joint lag, mrad", 10), { worst: 1 }],
  [new Chart(byId("rope-error"), "Rope error, mm", 5), { mean: 2 }],
  [new Chart(byId("forces"), "Force, N", 5), { wrist: 3, grip: 4, pull: 5 }],
];
const camera = Object.assign(byId("camera"), { width: 4, height: 3 });
camera.addEventListener("click", () => document.querySelector("main").classList.toggle("filming"));
let picturedMs = -Infinity, chartedMs = -Infinity;
const filmed = byId("filmed");
filmed.addEventListener("change", () => (picturedMs = -Infinity));

// The console subscribes to the camera only while some page keeps asking.
export async function film() {
  const startedMs = performance.now();
  try {
    const name = filmed.value, path = `camera?name=${encodeURIComponent(name)}`;
    const blob = name && byId("film").checked && !document.hidden && (await (await request(path, 2)).blob());
    if (blob.size && name === filmed.value) {
      const picture = await createImageBitmap(blob);
      Object.assign(camera, { width: picture.width, height: picture.height }).getContext("2d").drawImage(picture, 0, 0);
      picture.close();
      picturedMs = startedMs;
    }
  } catch {
    // The picture ages, and is taken down.
  }
  setTimeout(film, PICTURE_MS);
}

function showCamera({ cell }) {
  rebuild(filmed, cell.cameras.map(({ name }) => name), (names) => names.map((name) => make("option", {}, name)));
  filmed.hidden = cell.cameras.length < 2;
  const fresh = byId("film").checked && performance.now() - picturedMs < PICTURE_KEPT_MS;
  const why = !byId("film").checked ? "Off" : cell.profile && !cell.cameras.length ? "The profile has no camera" : cell.cameras[filmed.selectedIndex]?.problem || "No image";
  if (!fresh) camera.getContext("2d").clearRect(0, 0, camera.width, camera.height);
  write(byId("no-picture"), fresh ? "" : why);
}

function healthRows({ health, seen, purchase, cell }) {
  const nodes = health.map(({ role, level, message, age_s }) => (age_s > NODE_SILENT_S ? ["STALE", role, `silent for ${age_s.toFixed(0)} s`] : [level, role, message]));
  const sensing = health.find(({ role, age_s }) => role === "perception" && age_s <= NODE_SILENT_S)?.values ?? {};
  const streams = Object.entries(sensing).filter(([key]) => key.endsWith(" age_s")).map(([key, text]) => {
    const age_s = Number(text), fresh = age_s <= STREAM_SILENT_S;
    return [`stream ${fresh ? "OK" : "ERROR"}`, key.slice(0, -6), Number.isFinite(age_s) ? `${text} s` : "never"];
  });
  const spread = seen && !seen.lost && `±${(Math.max(...seen.halo) * 1000).toFixed(0)} mm at worst, ${seen.delay_s?.toFixed(1)} s old`;
  return [
    ...nodes,
    cell.cameras.length && [spread ? "OK" : "WARN", "rope", spread || seen?.lost || "no estimate"],
    [["none", "held"].includes(purchase) ? "OK" : "WARN", "grasp", purchase ?? "no estimate"],
    Number(sensing.bad_frames) > 0 && ["WARN", "bad frames", sensing.bad_frames],
    ...streams,
  ].filter(Boolean).sort((a, b) => a[0].endsWith("OK") - b[0].endsWith("OK")); // Trouble must not scroll out of sight.
}

export function showSenses(state, history) {
  showCamera(state);
  if (document.hidden || performance.now() - chartedMs < CHART_MS) return;
  chartedMs = performance.now();
  rebuild(byId("health"), healthRows(state), (rows) => rows.map(([className, name, text]) => make("p", { className }, make("span", { title: name }, name), make("span", {}, text))));
  const times = history.map(([time]) => time - history.at(-1)[0]);
  for (const [chart, columns] of charts) {
    chart.show(times, Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, history.map((row) => row[column])])));
  }
}
