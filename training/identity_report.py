"""The identity study's tables."""

from collections import Counter
from itertools import combinations, product

import numpy as np
from identity_runs import RUNS, SEEDS, VARIANTS, Run
from identity_statistics import (
    MEASURES,
    RUNAWAY_MASS,
    Measure,
    Results,
    close_scenes,
    fates,
    of_runs,
    table_1,
    two_intact,
    vargha_delaney,
)
from identity_sweep import CLOSE, DISTANCES, IDENTITIES, markdown_table, where

from nca_gym import Model
from nca_gym.scenes import Performance, Scene, Seed

PAPERS_EFFECTS = {  # Stovold (2025), Table 2: Vargha–Delaney A by distance and pair, where it is significant
    (12, "A", "B"): 0.67,
    (12, "A", "C"): 0.65,
    (9, "A", "B"): 0.69,
    (9, "A", "C"): 0.60,
    (9, "B", "C"): 0.62,
    (6, "A", "C"): 0.66,
}


def report(results: Results, models: dict[Run, Model]) -> str:
    procedures = complete_procedures(results)
    parts = [
        "# Identity study",
        f"Written by `training/identity_study.py`, from {len(results)} of its {len(RUNS)} training runs.\n"
        f"Unless a table says otherwise, its scenes are those at distances up to {CLOSE} with both identities 1.\n"
        f"A runaway ends with over {RUNAWAY_MASS} targets' mass. The range is taken at each distance, and averaged.",
    ]
    for procedure in procedures:
        parts += _variants(results, procedure)
    parts += _each_run(results, models)
    if "literal" in procedures:
        parts += [*_table_2(results), *_fates(results), *_first_seeds(results), *_table_3(results)]
    return "\n\n".join(parts) + "\n"


def complete_procedures(results: Results) -> list[str]:
    """Those with a run of every variant."""
    return [procedure for procedure in SEEDS if all(of_runs(results, procedure, variant) for variant in VARIANTS)]


def _variants(results: Results, procedure: str) -> list[str]:
    counts = [f"{variant} (runs: {len(of_runs(results, procedure, variant))})" for variant in VARIANTS]
    pairs = ["B against A", "C against A", "C against B"]
    return [
        f"## The variants, by the {procedure} procedure",
        "Means over runs, with 95% intervals that are not corrected for the number of comparisons. Errors are\n"
        "averaged geometrically and compared as ratios; shares are compared as differences. There is no interval\n"
        "from a single run, or from runs that all agree.",
        markdown_table(["Measure", *counts, *pairs], (_compared(measure, results, procedure) for measure in MEASURES)),
    ]


def _compared(measure: Measure, results: Results, procedure: str) -> list[str]:
    values = [measure.values(results, procedure, variant) for variant in VARIANTS]
    means = [measure.mean(runs).text(measure.style) for runs in values]
    style = "+.1%" if measure.is_share else ".3g"
    contrasts = [measure.contrast(later, earlier).text(style) for earlier, later in combinations(values, 2)]
    return [measure.name, *means, *contrasts]


def _each_run(results: Results, models: dict[Run, Model]) -> list[str]:
    lines = []
    for run, rows in results.items():
        alone = Performance(Scene(seeds=(Seed(x=60, y=60),)), models[run]).advance().census().organisms[0]
        values = [format(measure.of_scenes(close_scenes(rows)), measure.style) for measure in MEASURES]
        lines.append([run.name, f"`{models[run].hash}`", f"{alone.shape_error:.4f}", *values])
    header = ["Run", "Hash", "Shape error of one seed alone", *(measure.name for measure in MEASURES)]
    return ["## Each run", markdown_table(header, lines)]


def _table_2(results: Results) -> list[str]:
    lines = []
    for distance, pair in product((12, 9, 6), combinations(VARIANTS, 2)):
        effects = []
        for runs in product(*(of_runs(results, "literal", variant) for variant in pair)):
            effects.append(vargha_delaney(*(where(table_1(rows), distance=distance)["error"] for rows in runs)))
        spread = [f"{effect:.2f}" for effect in np.percentile(effects, [0, 50, 100])]
        papers = PAPERS_EFFECTS.get((distance, *pair))
        lines.append([distance, " / ".join(pair), *spread, f"{papers:.2f}" if papers else "not significant"])
    return [
        "## The paper's Table 2, by the literal procedure",
        "Vargha–Delaney A: the chance that the first variant's error is the larger. The paper has one pair of runs\n"
        "and does not give the direction; here every run of one variant meets every run of the other.",
        markdown_table(["Distance", "Variants", "Lowest", "Median", "Highest", "The paper's"], lines),
    ]


def _fates(results: Results) -> list[str]:
    lines = []
    for variant, distance in product(VARIANTS, DISTANCES):
        runs = [where(table_1(rows), distance=distance) for rows in of_runs(results, "literal", variant)]
        lines.append([variant, distance, *_outcomes(runs)])
    header = ["Variant", "Distance", "Two intact bodies, in each run", "Organisms of all runs"]
    return ["## Fates, by the literal procedure", markdown_table(header, lines)]


def _first_seeds(results: Results) -> list[str]:
    lines = []
    for variant, first in product(VARIANTS, IDENTITIES):
        runs = [seed_study(rows) for rows in of_runs(results, "literal", variant)]
        lines.append([variant, f"{first:g}", *_outcomes([where(rows, identity_1=first) for rows in runs])])
    header = ["Variant", "First seed", "Two intact bodies, in each run", "Organisms of all runs"]
    return [
        "## The first seed's identity, by the literal procedure",
        "The second seed has 1. Each relative offset is played once.",
        markdown_table(header, lines),
    ]


def _table_3(results: Results) -> list[str]:
    rows = where(np.concatenate(of_runs(results, "literal", "C")), distance=6, offset_1=0, offset_2=5)
    lines = []
    for first, second in product(IDENTITIES, repeat=2):
        ours = _fate_shares(where(rows, identity_1=first, identity_2=second))
        lines.append([f"{first:g}", f"{second:g}", ours, "breaks up" if first == 0 < second else "moves"])
    return [
        "## The paper's Table 3, by the literal procedure",
        "Variant C at distance 6 and relative offset 5, over the seven seed times.",
        markdown_table(["First seed", "Second seed", "Organisms of all runs", "The paper's"], lines),
    ]


def seed_study(rows: np.ndarray) -> np.ndarray:
    """The scenes that are played with each identity of the first seed."""
    is_distinct = (rows["offset_1"] == 0) | (rows["offset_2"] == 0)
    return rows[is_distinct & (rows["distance"] <= CLOSE) & (rows["identity_2"] == 1)]


def _outcomes(runs: list[np.ndarray]) -> list[str]:
    return [", ".join(f"{two_intact(rows):.0%}" for rows in runs), _fate_shares(np.concatenate(runs))]


def _fate_shares(rows: np.ndarray) -> str:
    counts = Counter(fates(rows))
    return ", ".join(f"{fate} {count / counts.total():.0%}" for fate, count in counts.most_common())
