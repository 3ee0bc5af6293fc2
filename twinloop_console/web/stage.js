// The cell in three dimensions.
import { byId, write } from "./dom.js";

const canvas = byId("view"), viewer = new Viewer(canvas), { COLORS } = Viewer;
const FIRST = { ...viewer.camera }, ROPE_M = 0.008;
let scenery = null, drawn = "";

function look(view) {
  if (!scenery) return;
  const { work: { x, y }, table: { z } } = scenery, span = Math.max(x[1] - x[0], y[1] - y[0]);
  const middle = [(x[0] + x[1]) / 2, (y[0] + y[1]) / 2, z];
  Object.assign(viewer.camera, view === "top" ? { heading: 0, pitch: 1.55 } : FIRST);
  if (view === "cell") viewer.lookAt([middle[0] * 0.7, middle[1] * 0.7, z + 0.2], 1.55);
  else viewer.lookAt(middle, span * (view === "top" ? 1.9 : 1.1));
}
for (const button of document.querySelectorAll("[data-view]")) button.addEventListener("click", () => look(button.dataset.view));

// A rope or a line of cubes as a band, or an object's middle; with a cross at the first point.
function start(points) {
  const band = { line: points, rgb: COLORS.start, halo: points.map(() => 0.012) };
  return points.length ? [band, ...Viewer.mark(points[0])] : [];
}

export function showStage(state, scene, live, target) {
  write(byId("veil"), !live ? "NOT LIVE" : !scene ? "NOT DRAWN" : !state.arms ? "NO ROBOT YET" : "");
  canvas.hidden = !scene;
  if (!scene || document.hidden) return;
  const first = !scenery, { arms, seen, items, prompt } = state;
  scenery = scene.scenery;
  if (first) look("cell");
  const key = JSON.stringify([scene.id, arms, seen?.line, items, prompt?.id, target]);
  if (key === drawn) return;
  drawn = key;
  viewer.show(scenery, [
    { solids: items },
    arms && { solids: scene.robot, poses: arms.measured },
    arms && { line: arms.rope, radius: (seen?.diameter_m ?? ROPE_M) / 2, rgb: COLORS.rope },
    arms && { solids: scene.robot, poses: arms.twin, ghost: COLORS.twin },
    seen && { ...seen, rgb: COLORS.seen },
    ...start(prompt?.start ?? (target ? [[...target, scenery.table.z]] : [])),
  ].filter(Boolean));
}
