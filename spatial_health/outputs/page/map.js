// Draws a map of model/scene.py, and lets it be panned, zoomed and clicked. It makes no request.

const METRES_IN_A_DEGREE = 111195;
const SMALLEST_PIXELS = 3;
// From the bottom to the top.
const STYLES = ["region", "linked", "reference", "batch", "faulty", "edited", "moved", "move", "new", "gone", "between", "missing", "vertices"];
const CLICK_PIXELS = 10;
const LEAST_REACH_DEGREES = 3e-4;

function element(parent, name, attributes, text) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  if (text) made.textContent = text;
  return parent.appendChild(made);
}

// The largest of 1, 2 and 5 times a power of ten that is no more than `most`.
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * [5, 2, 1].find((factor) => factor * power <= most * 1.000001);
}

class MapView {
  // `onChoose` is given { number } for an offender that is clicked, and { changed } for a changed row.
  constructor(figure, map, onChoose) {
    Object.assign(this, { map, onChoose, svg: figure.querySelector("svg"), chosen: {} });
    this.drawings = map.drawings.map((drawing) => ({ ...drawing, shapes: shapesOf(drawing) }));
    this.changed = this.drawings.flatMap(({ shapes }) => shapes.filter(({ row }) => row !== undefined));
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

  goTo({ number, changed }) {
    const pin = this.map.pins.find((each) => each.number === number);
    const box = boxOf(pin ? [[pin.x, pin.y]] : this.changed.filter(({ row }) => row === changed).flatMap(({ rings }) => rings.flat()));
    const reach = pin?.reach ?? Math.max(box[2] - box[0], box[3] - box[1], LEAST_REACH_DEGREES);
    this.show([box[0] - reach, box[1] - reach, box[2] + reach, box[3] + reach]);
  }

  // The offender at this pixel, or else the changed row.
  chooseAt(place) {
    const nearest = (some, distance) =>
      some.map((each) => [distance(each), each]).filter(([pixels]) => pixels <= CLICK_PIXELS).sort((a, b) => a[0] - b[0])[0]?.[1];
    const pin = nearest(this.map.pins, ({ x, y }) => distanceTo("dots", [[this.pixel([x, y])]], place));
    const inPixels = (rings) => rings.map((ring) => ring.map((point) => this.pixel(point)));
    const shape = nearest(this.changed, ({ kind, rings }) => distanceTo(kind, inPixels(rings), place));
    if (pin || shape) this.onChoose(pin ? { number: pin.number } : { changed: shape.row });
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
    let dragged = 0;
    const fromMiddle = (x, y) => {
      const box = svg.getBoundingClientRect();
      return [x - box.left - box.width / 2, y - box.top - box.height / 2];
    };
    svg.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // the page scrolls on. A pinch comes with ctrlKey.
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, ...fromMiddle(event.clientX, event.clientY));
    }, { passive: false });
    svg.addEventListener("dblclick", (event) => this.zoom(2, ...fromMiddle(event.clientX, event.clientY)));
    svg.addEventListener("pointerdown", (event) => {
      dragged = 0;
      pointers.set(event.pointerId, [event.clientX, event.clientY]);
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => {
      const from = pointers.get(event.pointerId), to = [event.clientX, event.clientY];
      if (!from) return;
      dragged += Math.hypot(to[0] - from[0], to[1] - from[1]);
      const other = [...pointers.values()].find((place) => place !== from);
      const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      if (other) this.zoom(apart(to) / apart(from), ...fromMiddle(...other));
      else this.pan(to[0] - from[0], to[1] - from[1]);
      pointers.set(event.pointerId, to);
    });
    for (const name of ["pointerup", "pointercancel"]) svg.addEventListener(name, (event) => pointers.delete(event.pointerId));
    svg.addEventListener("pointerup", (event) => {
      const box = svg.getBoundingClientRect();
      if (dragged < CLICK_PIXELS / 2) this.chooseAt([event.clientX - box.left, event.clientY - box.top]);
    });
    svg.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
      if (step) { event.preventDefault(); this.pan(...step); }
    });
  }

  draw() {
    Object.assign(this, { waiting: null, frame: this.size, frameNarrowing: this.narrowing });
    this.svg.replaceChildren();
    if (!this.small) this.drawGraticule();
    for (const style of STYLES) this.drawStyle(style, this.drawings.filter((drawing) => drawing.style === style));
    this.drawStyle("chosen", [{ shapes: this.changed.filter(({ row }) => row === this.chosen.changed), unfilled: true }]);
    this.drawLabels();
    const radius = this.map.pins.length > 200 && this.pixelsAcross(this.home) < 2000 ? 3.5 : 7;
    for (const pin of this.map.pins) {
      const [cx, cy] = this.pixel([pin.x, pin.y]), chosen = pin.number === this.chosen.number;
      if (cx < 0 || cy < 0 || cx > this.frame[0] || cy > this.frame[1]) continue;
      element(this.svg, "circle", { class: chosen ? "pin chosen" : "pin", cx, cy, r: chosen ? 10 : radius, "data-number": pin.number });
    }
    if (this.map.on_earth) this.drawScale();
  }

  pixelsAcross(box) { return Math.max((box[2] - box[0]) * this.frameNarrowing, box[3] - box[1]) / this.perPixel; }

  drawStyle(style, drawings) {
    const fills = element(this.svg, "g", { class: `fill ${style}` }), all = { areas: "", lines: "", dots: "" };
    for (const { shapes, unfilled, tolerance, step } of drawings) {
      const paths = this.pathsOf(style, shapes);
      for (const kind in all) all[kind] += paths[kind];
      if (unfilled || !paths.areas) continue;
      // The fill reaches as far as an outline may be off, so that simplifying opens no sliver.
      const spill = ["batch", "reference"].includes(style) ? (2 * tolerance + step) / this.perPixel : 0;
      element(fills, "path", { d: paths.areas, "stroke-width": spill > 0.3 ? Math.min(spill, 5000) : 0 });
    }
    if (!fills.firstChild) fills.remove();
    for (const [kind, d] of Object.entries(all)) if (d) element(this.svg, "path", { class: `${style} ${kind}`, d });
  }

  pathsOf(style, shapes) {
    const paths = { areas: [], lines: [], dots: new Set() }, [width, height] = this.frame;
    const text = (point) => this.pixel(point).map((value) => value.toFixed(1)).join(" ");
    for (const { kind, rings, box } of shapes) {
      const [left, bottom] = this.pixel(box), [right, top] = this.pixel(box.slice(2));
      if (right < 0 || bottom < 0 || left > width || top > height) continue;
      if (kind !== "dots" && this.pixelsAcross(box) >= SMALLEST_PIXELS) {
        for (const ring of rings) paths[kind].push("M" + ring.map(text).join(" "));
      } else if (style !== "move") {
        paths.dots.add(`M${Math.round((left + right) / 2)} ${Math.round((top + bottom) / 2)}h0`);
      }
    }
    return Object.fromEntries(Object.entries(paths).map(([kind, parts]) => [kind, [...parts].join("")]));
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
