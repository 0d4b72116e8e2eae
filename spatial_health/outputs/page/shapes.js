// Unpacks the drawings of model/scene.py, and finds the shape at a place.
"use strict";

function decoded(steps, size) {
  let x = 0, y = 0;
  const points = [];
  for (let i = 0; i < steps.length; i += 2) points.push([(x += steps[i]) * size, (y += steps[i + 1]) * size]);
  return points;
}

function boxOf(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    box[0] = Math.min(box[0], x); box[1] = Math.min(box[1], y);
    box[2] = Math.max(box[2], x); box[3] = Math.max(box[3], y);
  }
  return box;
}

// Shells run one way and holes the other, so that polygons which overlap do not cancel out as a hole.
function oriented(ring, index) {
  const [x0, y0] = ring[0];
  const area = ring.slice(1).reduce((sum, [x, y], i) => sum + (ring[i][0] - x0) * (y - y0) - (ring[i][1] - y0) * (x - x0), 0);
  return area > 0 === (index === 0) ? ring : ring.reverse();
}

function shapesOf(drawing) {
  const points = (run) => decoded(run, drawing.step);
  return [
    ...drawing.areas.map((rings) => ["areas", rings.map(points).map(oriented)]),
    ...drawing.lines.map((line) => ["lines", [points(line)]]),
    ...points(drawing.dots).map((dot) => ["dots", [[dot]]]),
  ].map(([kind, rings], index) => ({ kind, rings, box: boxOf(rings.flat()), row: drawing.rows[index] }));
}

// How far a point is from a shape whose rings are in the same units. It is 0 within an area.
function distanceTo(kind, rings, [x, y]) {
  let least = Infinity, inside = false;
  for (const ring of rings) {
    ring.forEach(([x1, y1], i) => {
      const [x0, y0] = ring[Math.max(i - 1, 0)], dx = x1 - x0, dy = y1 - y0;
      const along = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1)));
      least = Math.min(least, Math.hypot(x0 + along * dx - x, y0 + along * dy - y));
      if (y0 > y !== y1 > y && x < x0 + ((y - y0) * dx) / dy) inside = !inside;
    });
  }
  return kind === "areas" && inside ? 0 : least;
}
