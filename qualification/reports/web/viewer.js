// A 3-D view of a cell on a plain canvas, so that it needs no WebGL and no network.
// Solids are convex and are painted from far to near. Metres, z up.
"use strict";

const Vec = {
  add: (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]],
  sub: (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]],
  scale: (a, k) => [a[0] * k, a[1] * k, a[2] * k],
  dot: (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2],
  cross: (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]],
  unit: (a) => Vec.scale(a, 1 / (Math.hypot(...a) || 1)),
  // A pose is x, y, z and a quaternion with w first.
  place(pose, point) {
    const axis = pose.slice(4), twice = Vec.scale(Vec.cross(axis, point), 2);
    return Vec.add(Vec.add(pose, point), Vec.add(Vec.scale(twice, pose[3]), Vec.cross(axis, twice)));
  },
};

class Viewer {
  static COLORS = { twin: [0, 114, 178], seen: [0, 158, 115], rope: [232, 88, 28], start: [204, 121, 167], target: [150, 30, 130] };
  static #LIGHT = Vec.unit([0.5, -0.3, 1]);
  static #NEAR_M = 0.02;
  #canvas; #ghost = document.createElement("canvas"); #scenery = null; #layers = []; #due = false;
  #eye; #axes; #focal;

  // Layers that mark a place: a level cross, which has no size that could be taken for a tolerance.
  static mark([x, y, z], arm = 0.012, rgb = Viewer.COLORS.start) {
    return [[arm, 0], [0, arm]].map(([dx, dy]) => ({ line: [[x - dx, y - dy, z], [x + dx, y + dy, z]], rgb }));
  }

  static ring([x, y, z], radius) {
    const around = (_, i) => [x + radius * Math.cos((i * Math.PI) / 18), y + radius * Math.sin((i * Math.PI) / 18), z];
    return { line: Array.from({ length: 37 }, around), rgb: Viewer.COLORS.target };
  }

  // Dragging turns it, with shift or the right button moves it, and the wheel or +/- zooms.
  constructor(canvas) {
    this.#canvas = canvas;
    this.camera = { target: [0.4, 0, 0.2], distance: 1.7, heading: -0.45, pitch: 0.38 };
    canvas.tabIndex = 0;
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      if (event.shiftKey || event.buttons & 6) this.#slide(event.movementX, event.movementY);
      else this.#turn(event.movementX, event.movementY);
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#zoom(Math.sign(event.deltaY));
    }, { passive: false });
    canvas.addEventListener("keydown", (event) => {
      const turn = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
      const zoom = { "+": -1, "=": -1, "-": 1 }[event.key];
      if (turn) this.#turn(...turn);
      if (zoom) this.#zoom(zoom);
      if (turn || zoom) event.preventDefault();
    });
    new ResizeObserver(() => this.#redraw()).observe(canvas);
  }

  // `scenery` is as sim_bridge.world.outlines gives it. Each layer is one of:
  //   {solids, poses?, ghost?: rgb}       a ghost is see-through, and shows where it parts from the rest
  //   {line, radius, rgb}                 a rope
  //   {line, rgb, halo?, visible?}        an estimate, over the rest: `halo` is a radius at each point,
  //                                       and it is dashed where `visible` is false
  //   {line, rgb, under: true}            drawn on the table, where solids hide it
  show(scenery, layers) {
    this.#scenery = scenery;
    this.#layers = layers;
    this.#redraw();
  }

  lookAt(target, distance = this.camera.distance) {
    Object.assign(this.camera, { target, distance });
    this.#redraw();
  }

  #turn(right, down) {
    this.camera.heading -= right * 0.008;
    this.camera.pitch = Math.min(Math.max(this.camera.pitch + down * 0.008, 0.02), 1.55);
    this.#redraw();
  }

  #slide(right, down) {
    const step = this.camera.distance / this.#canvas.clientHeight / 1.5, [across, up] = this.#axes;
    this.lookAt(Vec.add(this.camera.target, Vec.add(Vec.scale(across, -right * step), Vec.scale(up, down * step))));
  }

  #zoom(steps) {
    this.lookAt(this.camera.target, Math.min(Math.max(this.camera.distance * 1.15 ** steps, 0.1), 8));
  }

  #redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      if (this.#scenery && this.#canvas.clientWidth) this.#draw();
    });
  }

  #draw() {
    const { target, distance, heading, pitch } = this.camera, pen = this.#cleared(this.#canvas);
    const back = [Math.cos(heading) * Math.cos(pitch), Math.sin(heading) * Math.cos(pitch), Math.sin(pitch)];
    const across = Vec.unit(Vec.cross([0, 0, 1], back));
    this.#eye = Vec.add(target, Vec.scale(back, distance));
    this.#axes = [across, Vec.cross(back, across), Vec.scale(back, -1)];
    this.#focal = 1.5 * Math.min(this.#canvas.height, this.#canvas.width);

    const opaque = this.#layers.filter((layer) => (layer.solids && !layer.ghost) || layer.radius);
    const solids = [...this.#scenery.solids, ...opaque.flatMap((layer) => this.#solids(layer))];
    this.#table(pen, solids);
    for (const layer of this.#layers) if (layer.under) this.#estimate(pen, layer);
    this.#paint(pen, solids);
    for (const layer of this.#layers) {
      if (layer.ghost) this.#over(pen, 0.55, (ghost) => this.#beyond(ghost, this.#solids(layer), solids));
      else if (layer.line && !layer.radius && !layer.under) this.#estimate(pen, layer);
    }
  }

  #cleared(canvas) {
    const [width, height] = [this.#canvas.clientWidth, this.#canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    pen.clearRect(0, 0, width, height);
    return Object.assign(pen, { lineCap: "round", lineJoin: "round" });
  }

  // Drawn whole and then faded, so that overlaps do not darken.
  #over(pen, opacity, draw) {
    draw(this.#cleared(this.#ghost));
    pen.globalAlpha = opacity;
    pen.drawImage(this.#ghost, 0, 0);
    pen.globalAlpha = 1;
  }

  #solids({ solids, poses, ghost, line, radius, rgb }) {
    if (line) return line.slice(1).map((point, index) => ({ points: [line[index], point], radius, rgb, plain: true }));
    return solids.map((solid) => ({
      ...solid,
      rgb: ghost ?? solid.rgb,
      points: poses ? solid.points.map((point) => Vec.place(poses[solid.body ?? 0], point)) : solid.points,
    }));
  }

  #seen(point) {
    const from = Vec.sub(point, this.#eye);
    return this.#axes.map((axis) => Vec.dot(axis, from));
  }

  // Cut at the near plane, since the table often reaches behind the eye.
  #trace(pen, points, closed) {
    const seen = points.map((point) => this.#seen(point)), near = Viewer.#NEAR_M, kept = [];
    seen.forEach((now, index) => {
      const before = index || closed ? seen.at(index - 1) : now;
      if (before[2] < near !== now[2] < near) {
        kept.push(Vec.add(before, Vec.scale(Vec.sub(now, before), (near - before[2]) / (now[2] - before[2]))));
      }
      if (now[2] >= near) kept.push(now);
    });
    pen.beginPath();
    for (const [x, y, depth] of kept) {
      pen.lineTo(this.#canvas.width / 2 + (this.#focal * x) / depth, this.#canvas.height / 2 - (this.#focal * y) / depth);
    }
    if (closed) pen.closePath();
  }

  #stroke(pen, points, width, color) {
    this.#trace(pen, points, false);
    Object.assign(pen, { lineWidth: Math.max(width, 1), strokeStyle: color }).stroke();
  }

  #width(points, radius) {
    const middle = Vec.scale(Vec.add(points[0], points.at(-1)), 0.5);
    return (2 * radius * this.#focal) / Math.max(this.#seen(middle)[2], Viewer.#NEAR_M);
  }

  #table(pen, solids) {
    const { table, work } = this.#scenery, z = table.z;
    for (const [{ x, y }, color] of [[table, "#e4e3dd"], [work, "#f1f0eb"]]) {
      this.#trace(pen, [[x[0], y[0], z], [x[1], y[0], z], [x[1], y[1], z], [x[0], y[1], z]], true);
      Object.assign(pen, { fillStyle: color }).fill();
    }
    const ticks = ([low, high]) => Array.from({ length: Math.min(Math.floor(high * 10) - Math.ceil(low * 10) + 1, 100) }, (_, i) => (Math.ceil(low * 10) + i) / 10);
    for (const x of ticks(work.x)) this.#stroke(pen, work.y.map((y) => [x, y, z]), 1, "#d9d8d1");
    for (const y of ticks(work.y)) this.#stroke(pen, work.x.map((x) => [x, y, z]), 1, "#d9d8d1");
    // Shadows straight down are the only cue to a rope's height.
    this.#silhouette(pen, solids.map((solid) => ({ ...solid, points: solid.points.map(([x, y]) => [x, y, z]) })), "#d6d5d0");
  }

  // One colour, and one fill a solid, which costs far less than painting its faces.
  #silhouette(pen, solids, color) {
    for (const { points, radius, faces } of solids) {
      if (!faces) {
        this.#stroke(pen, [points[0], Vec.add(points[1], [0, 0, 1e-5])], this.#width(points, radius), color);
        continue;
      }
      this.#trace(pen, this.#outline(points), true);
      Object.assign(pen, { fillStyle: color }).fill();
    }
  }

  // The corners that bound a convex solid as it is seen, in order.
  #outline(points) {
    const flat = points.map((point) => {
      const [x, y, depth] = this.#seen(point);
      return [x / Math.max(depth, Viewer.#NEAR_M), y / Math.max(depth, Viewer.#NEAR_M), point];
    }).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const turn = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
    const side = (corners) => corners.reduce((kept, next) => {
      while (kept.length > 1 && turn(kept.at(-2), kept.at(-1), next) <= 0) kept.pop();
      return [...kept, next];
    }, []).slice(0, -1);
    return [...side(flat), ...side([...flat].reverse())].map((corner) => corner[2]);
  }

  // The middles' depths misorder a part and the pieces of what holds it, so a face that parts two solids decides.
  #farToNear(solids) {
    const items = solids.map((solid) => {
      const seen = solid.points.map((point) => this.#seen(point));
      const span = (axis) => [Math.min, Math.max].map((most) => most(...seen.map((each) => each[axis] / Math.max(each[2], Viewer.#NEAR_M))));
      const spans = solid.faces && solid.body === undefined ? [span(0), span(1)] : null;
      return { solid, spans, depth: seen.reduce((sum, each) => sum + each[2], 0) / seen.length };
    }).sort((a, b) => b.depth - a.depth);
    // If a face of `a` has all of `b` outside it: whether the eye is outside it too.
    const facing = (a, b) => {
      for (const [first, second, third] of a.faces.map((face) => face.map((index) => a.points[index]))) {
        const across = Vec.cross(Vec.sub(second, first), Vec.sub(third, first)), normal = Vec.unit(across);
        const beyond = (point) => Vec.dot(normal, Vec.sub(point, first));
        if (Math.hypot(...across) > 1e-6 && b.points.every((point) => beyond(point) > -0.0003)) return beyond(this.#eye) > 0;
      }
      return null;
    };
    const behind = (a, b) => a.spans?.every(([low, high], axis) => low < b.spans[axis][1] && b.spans[axis][0] < high)
      && (facing(a.solid, b.solid) ?? facing(b.solid, a.solid) === false);
    const order = [], take = (item) => {
      item.taken = true;
      if (item.spans) for (const other of items) if (!other.taken && behind(other, item)) take(other);
      order.push(item.solid);
    };
    for (const item of items) if (!item.taken) take(item);
    return order;
  }

  #paint(pen, solids, rim = 0) {
    const shade = (rgb, light) => `rgb(${rgb.map((channel) => Math.min(channel * light, 255))})`;
    for (const { points, radius, faces, rgb, plain } of this.#farToNear(solids)) {
      if (!faces) {
        const width = this.#width(points, radius) + rim, ends = [points[0], Vec.add(points[1], [0, 0, 1e-5])];
        for (const [share, light] of plain ? [[1, 1]] : [[1, 0.68], [0.8, 0.85], [0.5, 0.98]]) this.#stroke(pen, ends, share * width, shade(rgb, light));
        continue;
      }
      for (const face of faces) {
        const corners = face.map((index) => points[index]);
        const normal = Vec.unit(Vec.cross(Vec.sub(corners[1], corners[0]), Vec.sub(corners[2], corners[0])));
        if (Vec.dot(normal, Vec.sub(this.#eye, corners[0])) <= 0) continue;
        const color = shade(rgb, 0.66 + 0.22 * Vec.dot(normal, Viewer.#LIGHT) - 0.22 * Vec.dot(normal, this.#axes[2]));
        this.#trace(pen, corners, true);
        Object.assign(pen, { fillStyle: color, strokeStyle: color, lineWidth: 0.7 + rim }).fill();
        pen.stroke();
      }
    }
  }

  // A ghost shows only as a rim, and where it parts from what is solid, which it would otherwise tint.
  #beyond(pen, ghosts, solids) {
    this.#paint(pen, ghosts, 2.5 * devicePixelRatio);
    pen.globalCompositeOperation = "destination-out";
    this.#silhouette(pen, solids, "#000");
    pen.globalCompositeOperation = "source-over";
  }

  #estimate(pen, { line, rgb, halo, visible }) {
    const color = `rgb(${rgb})`, links = line.slice(1).map((point, index) => [line[index], point]);
    if (halo) this.#over(pen, 0.25, (ghost) => links.forEach((link, i) => this.#stroke(ghost, link, this.#width(link, halo[i] ?? 0), color)));
    links.forEach((link, i) => {
      if (!visible || visible[i] || i % 2) this.#stroke(pen, link, 2 * devicePixelRatio, color);
    });
  }
}
