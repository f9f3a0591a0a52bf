"""A plan as a GeoJSON layer: a point for each bridge, with its first work or its unfunded need."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from bowstring.core.files import replacing
from bowstring.fleet.planning import Plan
from bowstring.reports.plan_text import in_users_terms


def write_geojson(plan: Plan, path: Path) -> None:
    """A bridge with no coordinates is a feature with no geometry, so that the layer's table is complete."""
    bridges = plan.portfolio.bridges
    first_work = plan.programme.drop_duplicates("bridge").assign(status="programmed")
    work = pd.concat([first_work, plan.unfunded.assign(status="unfunded")])
    about = bridges[["bridge", "name", "on_nhs"]].assign(
        condition=np.array(plan.portfolio.assumptions.scale.labels, object)[bridges["state"]],
        area_m2=bridges["area"],
    )
    shown = ["bridge", "status", "year", "treatment", "cost", "likelihood", "reason"]
    table = about.merge(work[shown], "left", "bridge").fillna({"status": "no work"}).astype({"year": "Int64"})
    properties = (
        in_users_terms(plan, table).to_json(orient="records", lines=True, double_precision=3).splitlines()
    )
    places = zip(bridges["longitude"].tolist(), bridges["latitude"].tolist(), properties, strict=True)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[\n')
        for index, (east, north, described) in enumerate(places):
            point = f'{{"type":"Point","coordinates":[{east:.6f},{north:.6f}]}}'
            geometry = "null" if math.isnan(east + north) else point
            file.write(
                f'{"," * (index > 0)}{{"type":"Feature","geometry":{geometry},"properties":{described}}}\n'
            )
        file.write("]}\n")
