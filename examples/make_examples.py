"""Writes the example files: invented parcels, districts and a county, in metres (EPSG:25832)."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas
import pyogrio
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


def county():
    """Forty parcels in five rows, with an address in each, a road below each row, and their owners."""
    lots = [shapely.geometry.shape(parcel(n)["geometry"]) for n in range(40)]
    pins = [f"P{101 + n}" for n in range(40)]
    roads = [
        shapely.LineString([(499_990, y), (500_250, y)]) for y in range(5_699_998, 5_700_190, 40)
    ]
    layers = {
        "parcels": {"pin": pins, "geometry": lots},
        "addresses": {
            "address": [f"{2 * (n % 8) + 1} Row {n // 8 + 1}" for n in range(40)],
            "pin": pins,
            "geometry": shapely.centroid(lots),
        },
        "roads": {"name": [f"Row {n}" for n in range(1, 6)], "geometry": roads},
    }
    owners = {"deed": [f"D{5001 + n}" for n in range(48)], "pin": pins + pins[::5]}
    spatial = {name: geopandas.GeoDataFrame(own, crs=25832) for name, own in layers.items()}
    return spatial | {"owners": pandas.DataFrame(owners)}


def write_delivery(name, layers):
    (path := Path(__file__).with_name("county") / name).unlink(missing_ok=True)
    for layer, rows in layers.items():
        pyogrio.write_dataframe(rows, path, layer=layer, SPATIAL_INDEX="NO", VERSION="1.2")


write_delivery("county_2026-03-01.gpkg", county())
april = county()
april["addresses"].loc[10, "geometry"] = shapely.Point(500_095, 5_700_058)
april["owners"].loc[7, "pin"] = "P801"
write_delivery("county_2026-04-01.gpkg", april)
