"""Whether the identity paper's findings hold for other training runs of each variant."""

import math
from itertools import product
from pathlib import Path

import numpy as np
from identity_report import CLOSE, both_intact, compare, read_rows, where

from nca_gym import Model, load_model
from nca_gym.train import Trainer, load_recipe, train

SEEDS = (0, 1, 2)
WARMING_BATCHES, SCORED_BATCHES = 4, 12


def replicas(runs: Path, threads: int | None) -> dict[str, Model]:
    """A0, A1, ...: each variant's fast recipe with each seed. Finished runs are reused."""
    models = {}
    for variant, seed in product("abc", SEEDS):
        folder = runs / f"identity-{variant}-{seed}"
        if not (folder / "scorecard.json").exists():
            resume = (folder / "checkpoint.pt").exists()
            train(f"identity-{variant}", folder, resume=resume, seed=seed, threads=threads, score_runs=3)
        models[f"{variant.upper()}{seed}"] = load_model(folder / "model.safetensors")
    return models


def papers_loss(variant: str, model: Model) -> float:
    """The mean loss in the paper's own procedure, with a small pool and weights that stand still."""
    recipe = load_recipe(f"identity-{variant.lower()}-literal", pool=24, optimiser={"learning_rate": 1e-30})
    trainer, losses = Trainer.new(recipe), []
    trainer.start_from(model)
    for _ in range(WARMING_BATCHES + SCORED_BATCHES):
        trainer.counters.loss = math.nan  # restarts the running mean
        trainer.iterate()
        losses.append(trainer.counters.loss)
    return float(np.mean(losses[WARMING_BATCHES:]))


def report_replicas(folder: Path, models: dict[str, Model]) -> None:
    main = where(read_rows(folder / "scenes.csv"), identity_1=1, identity_2=1)
    sources = main[np.isin(main["distance"], CLOSE)], read_rows(folder / "replicas.csv")
    scenes = {name: where(sources[len(name) > 1], model=name) for name in sorted(models)}
    lines = [
        "# Other training runs\n",
        "Written by `training/identity_study.py`. A, B and C follow the literal recipes. A digit is the seed of a run",
        "by the fast recipe. Each has the 336 scenes at distances 6, 9 and 12, and so 672 organisms.\n",
        "| Model | Hash | Paper's loss | Median error | Two intact bodies | Intact, in place | Intact, moved |",
        "| --- " * 7 + "|",
    ]
    for name, rows in scenes.items():
        fates = np.concatenate([rows["fate_1"], rows["fate_2"]])
        shares = " | ".join(
            f"{s:.0%}" for s in (both_intact(rows), np.mean(fates == "intact"), np.mean(fates == "moved"))
        )
        loss, error = papers_loss(name[0], models[name]), np.median(rows["error"])
        lines.append(f"| {name} | `{models[name].hash}` | {loss:.1e} | {error:.5f} | {shares} |")
    lines += [
        "\n## Every run against every run\n",
        "Vargha–Delaney A over those scenes, for each pair of runs: above 0.5, the first variant's value is larger.\n",
        "| Measure | Variants | Pairs above 0.5 | Lowest A | Median A | Highest A |",
        "| --- " * 6 + "|",
    ]
    for measure, pair in (("error", "AB"), ("error", "AC"), ("error", "CB"), ("box_shift", "CB")):
        runs = [[rows[measure] for name, rows in scenes.items() if name[0] == variant] for variant in pair]
        effects = np.array([compare(first, second)[1] for first, second in product(*runs)])
        spread = " | ".join(f"{effect:.2f}" for effect in np.percentile(effects, [0, 50, 100]))
        count = f"{(effects > 0.5).sum()} of {len(effects)}"
        lines.append(f"| {measure.replace('_', ' ')} | {' / '.join(pair)} | {count} | {spread} |")
    (folder / "replicas.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
