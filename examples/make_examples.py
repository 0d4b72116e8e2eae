"""Writes the example files: an invented block of parcels and a town of districts, in metres (EPSG:25832)."""

import json
from pathlib import Path

import numpy as np
import shapely
import shapely.affinity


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


def districts():
    """Sixty that fill an oval town, from its middle outwards."""
    middle = np.array([500_000, 5_700_000])
    town = shapely.affinity.scale(shapely.Point(middle).buffer(5000, quad_segs=6), 1.5, 1)
    sites = (
        np.random.default_rng(3).normal(0, [2800, 1900], (60, 2)).clip([-6000, -4000], [6000, 4000])
    )
    sites = shapely.multipoints(middle + sites[np.argsort(np.hypot(*sites.T))])
    cells = shapely.get_parts(shapely.voronoi_polygons(sites, extend_to=town, ordered=True))
    for number, cell in enumerate(shapely.set_precision(shapely.intersection(cells, town), 0.1), 1):
        properties = {"code": f"D{number:02}", "zone": ["urban", "suburban", "rural"][number // 21]}
        yield {"type": "Feature", "properties": properties, "geometry": cell.__geo_interface__}


write("districts_published.geojson", districts())
delivered = [row for row in districts() if row["properties"]["code"] != "D22"]
delivered[40]["properties"]["zone"] = "Rural"
write("districts.geojson", delivered)
