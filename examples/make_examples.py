"""Writes the example files: an invented block of parcels, in metres (EPSG:25832)."""

import json
from pathlib import Path


def parcel(number):
    x, y = 500_000 + 30 * (number % 8), 5_700_000 + 40 * (number // 8)
    ring = [[x, y], [x + 28, y], [x + 28, y + 36], [x, y + 36], [x, y]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "id": 1001 + number, "properties": {}, "geometry": geometry}


def write(name, features):
    crs = json.dumps({"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25832"}})
    lines = ",\n".join(map(json.dumps, features))
    text = f'{{"type": "FeatureCollection", "crs": {crs}, "features": [\n{lines}\n]}}\n'
    Path(__file__).with_name(name).write_text(text, encoding="utf-8")


write("parcels_published.geojson", [parcel(n) for n in range(40) if n != 19])
write("parcels.geojson", [parcel(n) for n in range(40)])

faulty = [parcel(n) for n in range(40)]
for bowtie in (faulty[11], faulty[26]):
    corners = bowtie["geometry"]["coordinates"][0]
    corners[1], corners[2] = corners[2], corners[1]
faulty[13]["geometry"]["coordinates"][0].pop()
faulty[30]["geometry"] = None
write("parcels_faulty.geojson", faulty)
