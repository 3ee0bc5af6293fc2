// Series against time, on a canvas.
"use strict";

class Chart {
  static COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
  static #MARGIN = { left: 44, right: 10, top: 22, bottom: 18 };
  #canvas; #title; #least; #shown = null;

  // `least` is the smallest top of the scale, so that noise is not blown up to look like a signal.
  constructor(canvas, title, least) {
    [this.#canvas, this.#title, this.#least] = [canvas, title, least];
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", title);
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  // `series` maps a name to its values at `times`, null where nothing was measured.
  // The legend gives the values at the index `cursor`, or else the last.
  show(times, series, cursor = null) {
    this.#shown = { times, series, cursor };
    this.#draw();
  }

  // From 0 at the first time to 1 at the last.
  shareAt(event) {
    const { left, right } = Chart.#MARGIN;
    return (event.offsetX - left) / (this.#canvas.clientWidth - left - right);
  }

  static #step(span, count) {
    const power = 10 ** Math.floor(Math.log10(span / count));
    return power * [1, 2, 5, 10].find((each) => each * power * count >= span);
  }

  #draw() {
    const canvas = this.#canvas, [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (!this.#shown || !width) return;
    const { times, series, cursor } = this.#shown, { left, right, top, bottom } = Chart.#MARGIN;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const highest = Object.values(series).flat().reduce((most, value) => Math.max(most, value ?? 0), this.#least);
    const rise = Chart.#step(highest, 3), most = Math.ceil(highest / rise) * rise;
    const first = times[0] ?? 0, span = (times.at(-1) ?? 0) - first || 1, run = Chart.#step(span, width / 90);
    const x = (time) => left + ((time - first) / span) * (width - left - right);
    const y = (value) => height - bottom - (value / most) * (height - top - bottom);
    const short = (value) => String(Number(value.toPrecision(3)));

    Object.assign(pen, { font: "11px system-ui, sans-serif", fillStyle: "#59636e", textAlign: "right" });
    for (let value = 0; value < most + rise / 2; value += rise) {
      Object.assign(pen, { fillStyle: "#e3e7eb" }).fillRect(left, y(value), width - left - right, 1);
      Object.assign(pen, { fillStyle: "#59636e" }).fillText(short(value), left - 6, y(value) + 4);
    }
    pen.textAlign = "center";
    for (let tick = Math.ceil(first / run); tick * run <= first + span; tick++) {
      pen.fillText(`${short(tick * run)} s`, Math.min(x(tick * run), width - 16), height - 4);
    }
    Object.assign(pen, { font: "600 12px system-ui, sans-serif", fillStyle: "#1c2128", textAlign: "left" }).fillText(this.#title, 4, 12);
    let legend = pen.measureText(this.#title).width + 18;
    pen.font = "12px system-ui, sans-serif";
    Object.entries(series).forEach(([name, values], index) => {
      pen.strokeStyle = pen.fillStyle = Chart.COLORS[index % Chart.COLORS.length];
      pen.fillText(`${name} ${values.at(cursor ?? -1)?.toFixed(1) ?? "–"}`, legend, 12);
      legend += pen.measureText(`${name} 00.0`).width + 12;
      pen.beginPath();
      values.forEach((value, at) => {
        if (value !== null) pen[at && values[at - 1] !== null ? "lineTo" : "moveTo"](x(times[at]), y(value));
      });
      Object.assign(pen, { lineWidth: 1.5, lineJoin: "round" }).stroke();
    });
    if (cursor !== null) Object.assign(pen, { fillStyle: "#1c2128" }).fillRect(x(times[cursor]), top - 4, 1, height - top - bottom + 4);
  }
}
