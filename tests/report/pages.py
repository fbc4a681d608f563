"""Made-up data, and reading a report back."""

import base64
import re
from functools import cache
from xml.etree import ElementTree

import numpy as np
import polars as pl
from bs4 import BeautifulSoup

import hushfit

GROUP, DOSE, OUTCOME = "<img src=x onerror=alert(1)>", r"$\bad{$ &lt;", "</title>$y$"
LEVELS = [r"$\frac{$", "<b>bold</b>", "_hidden", "東京\x1b\u202e"]
HOSTILE = f"`{OUTCOME}` ~ `{GROUP}` * `{DOSE}` + `{GROUP}`:sex + sex"


def people(n=360):
    rng = np.random.default_rng(2)
    x, z, sex = rng.uniform(0, 6, n), rng.normal(50, 5, n), rng.choice(["f", "m"], n)
    signal = np.sin(x) * (1 + (sex == "m")) + 0.1 * (z - 50)
    y = signal + rng.normal(scale=0.4, size=n)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "sex": sex,
            "y": y,
            "town": rng.choice(list("abc"), n),
            "ill": np.where(signal > rng.logistic(size=n), "yes", "no"),
            "visits": rng.poisson(np.exp(signal / 2)),
            GROUP: rng.choice(LEVELS, n),
            DOSE: x,
            OUTCOME: y,
            **{f"w{index}": rng.normal(size=n) for index in range(13)},
        }
    )


PEOPLE = people()
SITES = {name: PEOPLE[index::3] for index, name in enumerate(["north", "south", "west"])}


@cache
def row_fit(*models, family="gaussian", exact=False):
    rules = {"blur": 0, "exposure": 1} if exact else {}
    return hushfit.fit(models, SITES, split="rows", family=family, rules=rules, seed=1)


def read(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def words(element):
    return " ".join(element.get_text().split())


def titles(element):
    return [words(title) for title in element.select("figure h3")]


def effect_titles(element):
    return [title for title in titles(element) if not title.startswith("Residual")]


def plotted_text(element):
    """Every label of every picture. Parsing also shows that each is well-formed XML."""
    images = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", str(element))
    roots = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return {"".join(text.itertext()) for root in roots for text in root.iterfind(".//{*}text")}
