// Plays each .player on the page, once it is in view. Recorded text is only ever set as text.
"use strict";

class Player {
  #root; #data; #viewer; #charts; #index = 0; #timer = null;

  static async open(root) {
    const bytes = Uint8Array.from(atob(root.dataset.replay), (letter) => letter.charCodeAt(0));
    const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    root.append(document.getElementById("player").content.cloneNode(true));
    root.player = new Player(root, await new Response(text).json());
  }

  constructor(root, data) {
    [this.#root, this.#data] = [root, data];
    this.#viewer = new Viewer(this.#part("view"));
    this.#charts = [
      ["forces", "Force, N", 5],
      ["lag", "Arm behind its command, mrad", 10],
      ["ropeErrors", "Rope error, mm", 5],
    ].map(([key, title, least]) => {
      const canvas = this.#part(key), chart = new Chart(canvas, title, least);
      canvas.hidden = Object.values(data[key]).flat().every((value) => value === null);
      for (const type of ["pointerdown", "pointermove"]) {
        canvas.addEventListener(type, (event) => event.buttons && this.#seek(chart.shareAt(event) * this.#duration));
      }
      return [chart, data[key]];
    });
    const scrub = Object.assign(this.#part("scrub"), { max: data.times.length - 1 });
    scrub.addEventListener("input", () => this.#seek(data.times[scrub.valueAsNumber]));
    this.#part("play").addEventListener("click", () => (this.#timer ? this.#pause() : this.#play()));
    this.#part("layers").addEventListener("change", () => this.#show(this.#index));
    this.#part("whole").addEventListener("click", () => this.#frameWhole());
    this.#part("close").addEventListener("click", () => this.#frameClose());
    for (const name of ["true", "seen"]) this.#part(name).parentElement.hidden = !data.frames.some((frame) => frame[`${name}Rope`].length);
    this.#drawTimeline();
    this.#frameWhole();
    this.#show(0);
  }

  get camera() { return this.#viewer.camera; }
  get #duration() { return this.#data.times.at(-1) || 1; }
  #part(name) { return this.#root.querySelector(`[data-part=${name}]`); }
  #latest(list) { return list.findLast((each) => each.time <= this.#data.times[this.#index] + 0.005); }

  #frameWhole() {
    const { work, table } = this.#data.scenery, middle = ([low, high]) => (low + high) / 2;
    this.#viewer.lookAt([middle(work.x) * 0.8, middle(work.y), table.z + 0.24], 1.55);
  }

  #frameClose() {
    const { trueRope, seenRope, robot } = this.#data.frames[this.#index];
    const items = this.#latest(this.#data.items.changes)?.placed.map(({ pose }) => pose) ?? [];
    const points = [items, trueRope, seenRope, [robot.at(-1)]].find((some) => some.length);
    this.#viewer.lookAt(Vec.scale(points.reduce(Vec.add, [0, 0, 0]), 1 / points.length), 0.65);
  }

  #drawTimeline() {
    const percent = (time) => `${(100 * time) / this.#duration}%`;
    const button = (parent, className, title, time) => {
      const element = Object.assign(document.createElement("button"), { className, title, type: "button" });
      element.addEventListener("click", () => this.#seek(time + 0.051));
      return parent.appendChild(element);
    };
    this.#data.steps.forEach(({ time, name, attempt }, index, steps) => {
      const step = button(this.#part("steps"), attempt > 1 ? "step again" : "step", `${name}, attempt ${attempt}`, time);
      step.textContent = name;
      Object.assign(step.style, { left: percent(time), width: percent((steps[index + 1]?.time ?? this.#duration) - time) });
    });
    for (const { time, kind, text } of this.#data.marks) {
      button(this.#part("steps"), `mark ${kind}`, text, time).style.left = percent(time);
      button(this.#part("marks"), `note ${kind}`, "Go there", time).textContent = `${time.toFixed(1)} s  ${text}`;
    }
  }

  #play() {
    const { times } = this.#data;
    let time = this.#index === times.length - 1 ? 0 : times[this.#index], last = performance.now();
    this.#part("play").textContent = "Pause";
    this.#timer = setInterval(() => {
      time += ((performance.now() - last) / 1000) * Number(this.#part("speed").value);
      last = performance.now();
      const index = this.#indexAt(time);
      if (index !== this.#index) this.#show(index);
      if (time >= times.at(-1)) this.#pause();
    }, 25);
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = null;
    this.#part("play").textContent = "Play";
  }

  #indexAt(time) {
    const last = this.#data.times.length - 1;
    return Math.min(Math.max(Math.round((time / this.#duration) * last), 0), last);
  }

  #seek(time) {
    this.#pause();
    this.#show(this.#indexAt(time));
  }

  // An object on its target hides it, so the ring is then repeated on its top, about its middle.
  #targetLayers(items) {
    const { target, aim, items: { kinds } } = this.#data, { COLORS } = Viewer, judged = items[aim?.index];
    if (!aim) return [];
    const at = (place) => [...Viewer.mark(place, 0.004, COLORS.target), ...(aim.within_mm ? [Viewer.ring(place, aim.within_mm / 1000)] : [])];
    if (!(judged && aim.within_mm)) return aim.within_mm ? at(target) : Viewer.mark(target, 0.012, COLORS.target);
    const corners = kinds[judged.kind].flatMap(({ points }) => points.map((point) => Vec.place(judged.pose, point)));
    const [low, top] = [Math.min, Math.max].map((most) => most(...corners.map(([, , z]) => z)));
    const reach = Math.max(...corners.map(([x, y]) => Math.hypot(x - judged.pose[0], y - judged.pose[1])));
    const covered = low < target[2] + 0.005 && top > target[2] && aim.off_mm[this.#index] / 1000 < Math.max(reach, aim.within_mm / 1000);
    if (!covered) return at(target).map((layer) => ({ ...layer, under: true }));
    return [...at([target[0], target[1], top]), ...Viewer.mark([judged.pose[0], judged.pose[1], top], 0.003, [0, 0, 0])];
  }

  #showLegend(items) {
    const { aim, items: { kinds, names, true: known } } = this.#data, off = aim?.off_mm[this.#index];
    const named = (kind, place) => place === aim?.index ? aim.what.replace(/^the /, "") : names[kind];
    const keys = items.slice(0, 8).map(({ kind }, place) => [named(kind, place) + (known ? "" : ", as last seen"), kinds[kind][0]?.rgb]);
    if (aim) keys.push([aim.within_mm ? `Target; the ring is the judge’s ${aim.within_mm} mm` : "Target", Viewer.COLORS.target]);
    if (off || off === 0) keys.push([`Now ${aim.what} is ${off.toFixed(1)} mm from it`]);
    this.#part("legend").replaceChildren(...keys.map(([textContent, rgb]) => {
      const key = Object.assign(document.createElement("span"), { textContent });
      if (rgb) key.style.borderLeft = `.9em solid rgb(${rgb})`;
      return key;
    }));
  }

  #show(index) {
    this.#index = index;
    const data = this.#data, frame = data.frames[index], on = (name) => this.#part(name).checked, { COLORS } = Viewer;
    const items = this.#latest(data.items.changes)?.placed ?? [];
    this.#viewer.show(data.scenery, [
      on("robot") && { solids: data.robot, poses: frame.robot },
      on("true") && { line: frame.trueRope, radius: data.ropeRadius, rgb: COLORS.rope },
      ...items.map(({ kind, pose }) => ({ solids: data.items.kinds[kind], poses: [pose] })),
      ...this.#targetLayers(items),
      on("twin") && { solids: data.robot, poses: frame.twin, ghost: COLORS.twin },
      on("twin") && { line: frame.twinRope, rgb: COLORS.twin },
      on("seen") && { line: frame.seenRope, rgb: COLORS.seen, halo: frame.halo, visible: frame.visible },
    ].filter(Boolean));
    this.#showLegend(items);
    for (const [chart, series] of this.#charts) chart.show(data.times, series, index);
    const step = this.#latest(data.steps);
    this.#part("scrub").value = index;
    this.#part("cursor").style.left = `${(100 * index) / (data.times.length - 1)}%`;
    this.#part("time").textContent = `${data.times[index].toFixed(1)} of ${data.times.at(-1).toFixed(1)} s`;
    this.#part("step").textContent = step ? step.name + (step.attempt > 1 ? `, attempt ${step.attempt}` : "") : "";
    const holder = this.#part("cameras");
    data.cameras.forEach(({ name, images }, at) => {
      const image = this.#latest(images), words = `The ${name} camera`;
      const shown = holder.children[at] ?? holder.appendChild(Object.assign(new Image(), { alt: words, title: words }));
      shown.hidden = !image;
      if (image) shown.src = `data:image/jpeg;base64,${image.jpeg}`;
    });
  }
}

for (const root of document.querySelectorAll(".player")) {
  const folded = root.closest("details");
  if (folded) folded.addEventListener("toggle", () => Player.open(root), { once: true });
  else Player.open(root);
}
