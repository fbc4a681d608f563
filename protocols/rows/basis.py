"""Making a model's basis about orthonormal, from blurred sums, under the rules on outlying rows."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushfit.actors import Party
from hushfit.actors.errors import Refusal
from hushfit.protocols.disclosure.exposure import Flags, exposures, lone_rows, sketch
from hushfit.protocols.disclosure.noise import Amounts, Noise, blur
from hushfit.protocols.rows import releases
from hushfit.protocols.rows.cohort import PERSON
from hushfit.protocols.rows.dominance import Variation, dominated
from hushfit.protocols.rows.lone_cells import LoneCells, lone_cells
from hushfit.protocols.rows.matrices import Blur, Blurred
from hushfit.protocols.rows.pooling import at_any_site, pooled_symmetric
from hushfit.protocols.rows.sample import Chunk, Point, Sample, is_well_conditioned
from hushfit.protocols.rows.site import Largest, Sums
from hushfit.protocols.statistics import empty_cells, solve
from hushfit.protocols.statistics.design import Block
from hushfit.protocols.statistics.gram import gram_of
from hushfit.protocols.statistics.table import Numbers

_SHAKE = 0.5
_MOST_ROUNDS = 40


class Outlier(Refusal):
    """A row stands out in this term."""

    def __init__(self, reason: object, block: Block | None) -> None:
        super().__init__(str(reason))
        self.block = block


class EmptyCells(Exception):
    """The design must first lose the columns of these cells."""

    def __init__(self, cells: Mapping[str, tuple[int, ...]]) -> None:
        self.cells = cells


@dataclass(frozen=True)
class Scan:
    """A site's first pass over a model. Each row is multiplied by its weight, as in a gradient."""

    gram: Numbers
    sketch: Numbers
    """Of the basis."""
    others: Numbers
    """The sketch of all else that results depend on: who takes part, the offset, the response."""
    variation: Variation
    """Of each term."""
    other_variation: Variation
    """Of the weights, the time at risk and the response."""
    sums: Numbers
    """Of each column, unweighted."""
    polynomials: Numbers
    """The products within each `poly` and `scale`, unweighted and laid end to end."""
    null: Numbers
    """The sums of the weights, and with them of the response, the offset and its exponential."""
    by_response: Numbers
    squares: float
    """The products of the response, less the offset, with the basis and with itself."""


@dataclass(frozen=True)
class Basis:
    transform: Numbers
    """The design's columns, times this, are about orthonormal over the pooled rows."""
    seen: Flags
    """Which of those are not all zero. A penalty stands in for the others."""
    gram: Numbers
    """Blurred, in the design's own columns."""
    own: Scan
    lasting: Numbers
    """The part of the site's blur that is the same in all models, and so never averages out."""
    cells: LoneCells

    def blurring(self, sample: Sample, amounts: Amounts, noise: Noise) -> Blur:
        """For an information matrix."""
        entries = noise.symmetric(len(self.transform)) + self._lasting_entries
        has_weights = sample.response.is_weighted or not sample.likelihood.is_least_squares
        return Blur(entries, self.cells.noise(noise, has_weights * amounts.bins))

    @cached_property
    def _lasting_entries(self) -> Numbers:
        """The same, in the orthonormal basis and relative to the site's own rows."""
        own = self.transform.T @ self.own.gram @ self.transform
        # Without the ridge, rounding errors would be magnified where the site has no rows.
        whiten = self.transform @ Blurred.of(own + 1e-6 * np.eye(len(own))).whitener
        return np.asarray(whiten.T @ self.lasting @ whiten)

    def least_squares(self, sample: Sample) -> Point | None:
        """The site's sums at zero, if the first pass has given them with enough digits."""
        if not sample.likelihood.is_least_squares or sample.response.is_weighted:
            return None
        own, transform = self.own, self.transform
        if not is_well_conditioned(transform):
            return None
        gradient, information = own.by_response @ transform, transform.T @ own.gram @ transform
        return Point(np.zeros(len(gradient)), own.squares, own.squares, gradient, information)


async def find_basis(me: Party, sample: Sample, noise: Noise) -> Basis:
    design, size, units, rules = sample.design, sample.design.size, sample.units, sample.site.rules
    own = await me.compute(_scan, sample)
    lone = own.sketch[:, await me.compute(lone_rows, 1e6 * own.sketch, 0.95 * rules.leverage)]
    variation = own.variation.beside(own.other_variation, await me.compute(_residuals, sample, own))
    own_cells = await me.compute(empty_cells.filled, design, own.sums)
    faults, (any_lone,), filled = await me.together(
        lambda branch: dominated(branch, variation, rules.dominance),
        lambda branch: at_any_site(branch, releases.LONE_ROWS, [lone.size > 0]),
        lambda branch: at_any_site(branch, releases.CELLS, own_cells),
    )
    if empty := await me.compute(empty_cells.empty, design, filled):
        raise EmptyCells(empty)
    if any(faults):
        by_weights = len(design.blocks)  # a heavy row dominates every term too
        first, y = (
            by_weights if faults[by_weights] else faults.index(1),
            sample.response.formula.response.label,
        )
        labels = [block.label for block in design.blocks]
        labels += ["the weights", "the offset", y, f"the residuals of {y}"]
        block = design.blocks[first] if first < len(design.blocks) else None
        raise Outlier(rules.refusal("dominance", labels[first]), block)

    # Noise in the shape of a site's rows keeps their exact relations, and a relation that holds in
    # a lone row alone is that person's value. So lone rows are shaken too, by less in each round.
    transform: Numbers = np.eye(size)
    root = transform
    lasting = await me.compute(_lasting_blur, sample, own)
    cells = await me.compute(lone_cells, sample, own.sketch)
    in_cells = await me.compute(
        lambda: cells.within(own.gram, 0.3).noise(noise, sample.response.is_weighted)
    )
    for turn in range(_MOST_ROUNDS):
        shakes = root @ noise.normal((root.shape[1], lone.shape[1]))
        shakes *= _SHAKE * np.linalg.norm(transform.T @ lone, axis=0) / math.sqrt(size)
        error = await me.compute(noise.matrix, own.gram, blur(size)) + blur(size) * lasting
        error += (lone + shakes) @ (lone + shakes).T - lone @ lone.T + in_cells
        gram = await pooled_symmetric(me, releases.MATRIX, own.gram + error, units.n)
        gram, last = await me.compute(_positive, gram, transform), transform
        transform, ones = await me.compute(design.whitener, gram, units.n / 16)
        seen = ones > 0
        if not any_lone:
            break
        high = await me.compute(_too_high, sample, lone, gram - error, transform)
        if any(failed := await at_any_site(me, releases.LEVERAGE, high)):
            block = design.blocks[failed.index(1)]
            hint = await _redundant(me, sample, own)
            raise Outlier(f"{rules.refusal('leverage', block.label)}{hint}", block)
        root = np.asarray(np.linalg.inv(transform)).T[:, seen]
        if np.linalg.svdvals(last.T @ root).min() ** 2 > 2 * _SHAKE**2 and turn:
            break
    cells = await me.compute(lambda: cells.within(gram, 1.2).in_basis(transform))
    return Basis(transform, seen, gram, own, lasting, cells)


async def _redundant(me: Party, sample: Sample, own: Scan) -> str:
    """A collinear term holds nothing but the lone rows' shakes, which then pass for leverage."""
    blocks = [b for b in sample.design.blocks if not any(v.knots for v in b.term.variables)]
    _, spare = await me.compute(solve.orthonormaliser, own.gram)
    adds = [not any(b.span.start <= column < b.span.stop for column in spare) for b in blocks]
    if all(adds_somewhere := await at_any_site(me, releases.REDUNDANT, adds)):
        return ""
    return (
        f" But first check the term {blocks[adds_somewhere.index(0)].label}: within each site, it "
        "is constant or collinear with earlier terms."
    )


def _lasting_blur(sample: Sample, own: Scan) -> Numbers:
    size = blur(sample.design.size)
    return sample.site.memory.lasting_noise("blur").products(own.sketch, size) / size


def _scan(sample: Sample) -> Scan:
    blocks, units = sample.design.blocks, sample.units
    polynomials = [block.span for block in sample.polynomial_blocks]
    is_rate = sample.likelihood.link.name == "log" and bool(sample.design.parsed.offsets)
    offset_unit = units.scale if sample.likelihood.link.name == "identity" else 1.0

    def sums(chunk: Chunk) -> Sums:
        plain, seen, offset = chunk.matrix, chunk.seen, chunk.offset
        weights = seen.weights / units.weight
        rows = plain if (weights == 1).all() else plain * weights
        y, net = weights * (seen.y - units.centre) / units.scale, seen.y - offset
        if sample.likelihood.compares_rows:  # the martingale residual depends on the time too
            y = sample.likelihood.terms(seen, np.zeros(len(y))).score / units.weight / units.scale
        squares = [np.einsum("ij,ij->j", rows[b.span], rows[b.span]) for b in blocks]
        people = np.asarray(chunk.batch[PERSON], np.uint16)
        rate = np.exp(np.clip(offset, -200, 200)) if is_rate else np.zeros(len(y))
        null = [np.ones(len(y)), seen.y, offset, rate]
        return (
            gram_of(rows),
            sketch(people, rows),
            sketch(people, np.array([np.ones(len(y)), weights * offset / offset_unit, y])),
            Variation.of(squares),
            Variation.of([weights**2, rate, y**2]),
            chunk.column_sums(plain),
            np.concatenate([[], *((plain[s] @ plain[s].T).ravel() for s in polynomials)]),
            null @ seen.weights,
            rows @ net,
            float(net @ net),
        )

    return Scan(*sample.with_people().total(sums))


def _residuals(sample: Sample, own: Scan) -> Variation:
    """About the site's own fit. If that is exact but for one row, the pooled fit shows that row."""
    if not sample.likelihood.is_least_squares:
        return Variation.of([np.zeros(1)])
    used = own.others.any(axis=0)
    lengths = np.linalg.norm(own.sketch, axis=1, keepdims=True)
    basis = np.vstack([own.sketch / np.where(lengths > 0, lengths, 1), own.others[:1]])[:, used].T
    net = (own.others[2] - own.others[1])[used]
    squares = (net - basis @ np.linalg.lstsq(basis, net)[0]) ** 2
    squares *= squares > 1e-24 * (net @ net)  # the rest is rounding
    # A flexible fit bends towards an outlier, and spreads its residual over the neighbours.
    left_out = squares / np.maximum(1 - exposures(1e4 * basis.T), 1e-3)
    return Variation(np.array([[min(left_out.max(), squares.sum())]]), np.array([squares.sum()]))


def _positive(gram: Numbers, transform: Numbers) -> Numbers:
    """Noise may have turned a direction that few rows hold inside out."""
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(gram)  # a quick proof that it has not
        return gram
    values, axes = np.linalg.eigh(transform.T @ gram @ transform)
    inside_out = values < -1e-12 * values.max()
    back = np.linalg.solve(transform.T, axes[:, inside_out])
    return np.asarray(gram - 2 * (back * values[inside_out]) @ back.T)


def _too_high(sample: Sample, lone: Numbers, gram: Numbers, transform: Numbers) -> list[bool]:
    """For each term: has a row too much leverage in the model that ends there?

    Leverage grows with each term, so these bits say only which term is the first to fail.
    """
    blocks, units, rules = sample.design.blocks, sample.units, sample.site.rules
    if not lone.size:
        return [False] * len(blocks)
    # The site has taken its own noise out of `gram`, so a row that is truly alone scores 1.
    values, axes = np.linalg.eigh(transform.T @ gram @ transform)
    whiten = transform @ np.linalg.inv(
        np.linalg.qr((axes * np.sqrt(np.maximum(values, 1e-3))).T, mode="r")
    )
    if np.sum((whiten.T @ lone) ** 2, axis=0).max() < rules.leverage / 2:
        return [False] * len(blocks)

    def highest(chunk: Chunk) -> Sums:
        rows = whiten.T @ (chunk.matrix * chunk.seen.weights / units.weight)
        return [Largest(float(each.max())) for each in (rows**2).cumsum(axis=0)[ends]]

    ends = [block.span.stop - 1 for block in blocks]
    return [rules.leverage < min(each.value, 1) for each in sample.total(highest)]
