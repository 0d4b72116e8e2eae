// Draws the maps of model/scene.py, and lets them be panned and zoomed. It makes no request.
"use strict";

const METRES_IN_A_DEGREE = 111195;
const SMALLEST_PIXELS = 3;

function element(parent, name, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  if (text) made.textContent = text;
  return parent.appendChild(made);
}

function decoded(steps, size) {
  let x = 0, y = 0;
  const points = [];
  for (let i = 0; i < steps.length; i += 2) points.push([(x += steps[i]) * size, (y += steps[i + 1]) * size]);
  return points;
}

function shapesOf(drawing) {
  const shape = (kind, runs) => {
    const rings = runs.map((run) => decoded(run, drawing.step));
    const box = [Infinity, Infinity, -Infinity, -Infinity];
    for (const [x, y] of rings.flat()) {
      box[0] = Math.min(box[0], x); box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], x); box[3] = Math.max(box[3], y);
    }
    return { kind, rings, box };
  };
  return [
    ...drawing.areas.map((rings) => shape("areas", rings)),
    ...drawing.lines.map((line) => shape("lines", [line])),
    ...decoded(drawing.dots, drawing.step).map((dot) => ({ kind: "dots", box: [...dot, ...dot] })),
  ];
}

// The largest of 1, 2 and 5 times a power of ten that is no more than `most`.
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [5, 2, 1].find((factor) => factor * power <= most * 1.000001);
}

class MapView {
  constructor(figure, map) {
    Object.assign(this, { map, svg: figure.querySelector("svg"), chosen: null });
    this.layers = map.drawings.map((drawing) => [drawing.style, shapesOf(drawing)]);
    this.small = Boolean(figure.closest(".pair"));
    this.home = map.views[Number(figure.dataset.view)][1];
    this.addControls(figure);
    this.listen();
    this.show(this.home);
    new ResizeObserver(() => (this.moved ? this.draw() : this.show(this.shown))).observe(this.svg);
  }

  get size() { return [this.svg.clientWidth || 300, this.svg.clientHeight || 200]; }

  // How much narrower a unit of x is than a unit of y.
  get narrowing() { return this.map.on_earth ? Math.max(Math.cos((this.y * Math.PI) / 180), 0.1) : 1; }

  show(box) {
    const [width, height] = this.size, margin = this.small ? 10 : 60;
    Object.assign(this, { x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, shown: box, moved: false });
    const needed = Math.max(((box[2] - box[0]) * this.narrowing) / (width - margin), (box[3] - box[1]) / (height - margin));
    this.perPixel = needed || (this.map.on_earth ? 1e-5 : 1);
    this.draw();
  }

  pixel([x, y]) {
    const [width, height] = this.frame;
    return [width / 2 + ((x - this.x) * this.frameNarrowing) / this.perPixel, height / 2 - (y - this.y) / this.perPixel];
  }

  pan(right, down) {
    this.x -= (right * this.perPixel) / this.narrowing;
    this.y += down * this.perPixel;
    if (this.map.on_earth) this.y = Math.max(-90, Math.min(90, this.y));
    this.moved = true;
    this.waiting ||= requestAnimationFrame(() => this.draw());
  }

  // Keeps in place what lies this many pixels from the middle.
  zoom(factor, right = 0, down = 0) {
    this.pan(-right, -down);
    this.perPixel = Math.max(1e-13, Math.min(this.perPixel / factor, this.map.on_earth ? 2 : 1e13));
    this.pan(right, down);
  }

  addControls(figure) {
    const controls = figure.appendChild(Object.assign(document.createElement("div"), { className: "controls" }));
    const add = (text, label, onclick) =>
      controls.appendChild(Object.assign(document.createElement("button"), { textContent: text, ariaLabel: label, onclick }));
    for (const [name, box] of this.small ? [] : this.map.views) add(name, name, () => this.show(box));
    add("+", "Zoom in", () => this.zoom(2));
    add("−", "Zoom out", () => this.zoom(0.5));
  }

  listen() {
    const svg = this.svg, pointers = new Map();
    const fromMiddle = (x, y) => {
      const box = svg.getBoundingClientRect();
      return [x - box.left - box.width / 2, y - box.top - box.height / 2];
    };
    svg.addEventListener("wheel", (event) => {
      if (this.small && document.activeElement !== svg) return; // let the page scroll past
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, ...fromMiddle(event.clientX, event.clientY));
    }, { passive: false });
    svg.addEventListener("dblclick", (event) => this.zoom(2, ...fromMiddle(event.clientX, event.clientY)));
    svg.addEventListener("pointerdown", (event) => {
      if (event.target.dataset.number) choose(Number(event.target.dataset.number));
      pointers.set(event.pointerId, [event.clientX, event.clientY]);
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => {
      const from = pointers.get(event.pointerId), to = [event.clientX, event.clientY];
      if (!from) return;
      const other = [...pointers.values()].find((place) => place !== from);
      const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      if (other) this.zoom(apart(to) / apart(from), ...fromMiddle(...other));
      else this.pan(to[0] - from[0], to[1] - from[1]);
      pointers.set(event.pointerId, to);
    });
    for (const name of ["pointerup", "pointercancel"]) svg.addEventListener(name, (event) => pointers.delete(event.pointerId));
    svg.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
      if (step) { event.preventDefault(); this.pan(...step); }
    });
  }

  draw() {
    Object.assign(this, { waiting: null, frame: this.size, frameNarrowing: this.narrowing });
    this.svg.replaceChildren();
    if (!this.small) this.drawGraticule();
    for (const [style, shapes] of this.layers) this.drawLayer(style, shapes);
    this.drawLabels();
    const radius = this.map.pins.length > 200 && this.pixelsAcross(this.home) < 2000 ? 3.5 : 7;
    for (const pin of this.map.pins) {
      const [cx, cy] = this.pixel([pin.x, pin.y]), chosen = pin.number === this.chosen;
      if (cx < 0 || cy < 0 || cx > this.frame[0] || cy > this.frame[1]) continue;
      element(this.svg, "circle", { class: chosen ? "pin chosen" : "pin", cx, cy, r: chosen ? 10 : radius, "data-number": pin.number });
    }
    if (this.map.on_earth) this.drawScale();
  }

  pixelsAcross(box) { return Math.max((box[2] - box[0]) * this.frameNarrowing, box[3] - box[1]) / this.perPixel; }

  drawLayer(style, shapes) {
    const paths = { areas: [], lines: [], dots: new Set() }, [width, height] = this.frame;
    const text = (point) => this.pixel(point).map((value) => value.toFixed(1)).join(" ");
    for (const { kind, rings, box } of shapes) {
      const [left, bottom] = this.pixel(box), [right, top] = this.pixel(box.slice(2));
      if (right < 0 || bottom < 0 || left > width || top > height) continue;
      if (kind === "dots" || this.pixelsAcross(box) < SMALLEST_PIXELS) {
        paths.dots.add(`M${Math.round((left + right) / 2)} ${Math.round((top + bottom) / 2)}h0`);
        continue;
      }
      for (const ring of rings) paths[kind].push("M" + ring.map(text).join(" "));
      if (style === "moved") paths.dots.add(`M${text(rings[0].at(-1))}h0`); // the end that it moved to
    }
    for (const [kind, parts] of Object.entries(paths)) {
      const d = [...parts].join("");
      if (d) element(this.svg, "path", { class: `${style} ${kind}`, d });
    }
  }

  // So that a whole layer does not vanish on a map of half the world.
  drawLabels() {
    for (const [name, box] of Object.entries(this.map.labels)) {
      if (this.pixelsAcross(box) > 25) continue;
      const [cx, cy] = this.pixel([(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]), onLeft = cx < this.frame[0] / 2;
      element(this.svg, "circle", { class: `ring ${name}`, cx, cy, r: 15 });
      element(this.svg, "text", { x: cx + (onLeft ? 20 : -20), y: cy + (name === "batch" ? 12 : -4), "text-anchor": onLeft ? "start" : "end" }, name);
    }
  }

  drawGraticule() {
    const [width, height] = this.frame, lines = element(this.svg, "path", { class: "graticule" }), d = [];
    const axes = [[this.x, this.perPixel / this.frameNarrowing, width, 220, "WE"], [this.y, this.perPixel, height, 150, "SN"]];
    axes.forEach(([middle, perPixel, pixels, spacing, signs], axis) => {
      const step = roundStep(spacing * perPixel), digits = Math.max(0, -Math.floor(Math.log10(step * 1.01)));
      const first = Math.ceil((middle - (perPixel * pixels) / 2) / step);
      for (let n = 0; n <= (perPixel * pixels) / step; n++) {
        const value = (first + n) * step, at = this.pixel([value, value])[axis];
        if (this.map.on_earth && axis && Math.abs(value) > 90) continue;
        const wrapped = axis ? value : value - 360 * Math.round(value / 360);
        const label = this.map.on_earth ? `${Math.abs(wrapped).toFixed(digits)}° ${signs[wrapped < 0 ? 0 : 1]}` : value.toFixed(digits);
        d.push(axis ? `M0 ${at}H${width}` : `M${at} 0V${height}`);
        if (!axis || at < height - 40) element(this.svg, "text", { class: "tick", x: axis ? 4 : at + 3, y: axis ? at - 3 : height - 5 }, label);
      }
    });
    lines.setAttribute("d", d.join(""));
  }

  drawScale() {
    const metresPerPixel = this.perPixel * METRES_IN_A_DEGREE, metres = roundStep(80 * metresPerPixel);
    const length = metres / metresPerPixel, y = this.frame[1] - (this.small ? 8 : 24);
    element(this.svg, "path", { class: "scale", d: `M10 ${y - 4}v4h${length}v-4` });
    const label = metres >= 1000 ? `${(metres / 1000).toLocaleString("en")} km` : `${Number(metres.toPrecision(1))} m`;
    element(this.svg, "text", { class: "distance", x: length + 16, y }, label);
  }
}

const maps = JSON.parse(document.getElementById("maps").textContent);
const views = [...document.querySelectorAll(".map")].map((figure) => new MapView(figure, maps[figure.dataset.map]));

// Singles an offender out on the map and in its table, and says under the map which it is.
function choose(number) {
  const row = document.querySelector(`tr[data-number="${number}"]`);
  if (!row) return;
  document.querySelector("tr.chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  const [id, reason, where] = row.cells;
  document.getElementById("picked").replaceChildren(`${id.textContent}: ${reason.textContent}, at `, ...where.cloneNode(true).childNodes);
  views[0].chosen = number;
  views[0].draw();
}

for (const link of document.querySelectorAll('tr[data-number] a[href="#map"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const number = Number(link.closest("tr").dataset.number);
    const { x, y, reach } = views[0].map.pins.find((pin) => pin.number === number);
    views[0].show([x - reach, y - reach, x + reach, y + reach]);
    choose(number);
    document.getElementById("map").scrollIntoView();
  });
}

for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const block = button.closest(".command").querySelector("pre");
    getSelection().selectAllChildren(block);
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected: copy it"; // browsers give the clipboard only to secure pages
    }
  });
}
