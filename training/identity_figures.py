"""The identity study's figures. Those that repeat one of the paper's carry its number."""

from pathlib import Path

import numpy as np
from identity_report import complete_procedures, seed_study
from identity_runs import VARIANTS, Run
from identity_statistics import MEASURES, Results, close_scenes, of_runs, table_1
from identity_sweep import DISTANCES, Setting, where
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from nca_gym import Model
from nca_gym.scenes import Performance
from nca_gym.viz.frames import to_rgb

ERROR = "mean squared error from two ideal lizards"
DISTANCE = "distance between the seeds in x (cells)"
BOX_SHIFT = "shift of the bounding box's corner (cells)"
VIEW = np.array([(75, 30), (150, 105)])  # the corners (x, y) of the least that a picture shows


def save_figures(results: Results, models: dict[Run, Model], folder: Path) -> None:
    procedures = complete_procedures(results)
    if procedures:
        _runs(results, procedures).savefig(folder / "runs.png")
        _worst_scenes(results, models, procedures).savefig(folder / "worst-scenes.png")
    if "literal" in procedures:
        _figures_4_to_8(results).savefig(folder / "figures-4-8.png")
        _figures_3_and_9(results, models).savefig(folder / "figures-3-9.png")
        _figures_10_and_11(results).savefig(folder / "figures-10-11.png")


def _runs(results: Results, procedures: list[str]) -> Figure:
    figure = Figure(figsize=(14, 0.6 + 2.7 * len(procedures)), layout="constrained")
    figure.suptitle("Two seeds 6 to 12 cells apart. Each dot is a training run; bars are means with 95% intervals.")
    panels = figure.subplots(len(procedures), len(MEASURES), squeeze=False)
    for row, procedure in zip(panels, procedures, strict=True):
        row[0].set_ylabel(f"{procedure} procedure")
        for axes, measure in zip(row, MEASURES, strict=True):
            for number, variant in enumerate(VARIANTS):
                values = measure.values(results, procedure, variant)
                mean = measure.mean(values)
                axes.plot(np.full(len(values), number - 0.1), values, "o", color=f"C{number}", alpha=0.7)
                axes.errorbar(number + 0.1, mean.value, [[mean.value - mean.low], [mean.high - mean.value]], fmt="k_")
            axes.set(xticks=range(3), xticklabels=["A: no\nidentity", "B: one", "C: three"], xlim=(-0.5, 2.5))
            axes.set_title(measure.name, fontsize=10)
            if measure.is_share:
                axes.set_ylim(bottom=0)
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            else:
                axes.set_yscale("log")
    return figure


def _worst_scenes(results: Results, models: dict[Run, Model], procedures: list[str]) -> Figure:
    figure = Figure(figsize=(14, 6), layout="constrained")
    figure.suptitle("The scene with the largest error, for each training run, and the fates of its two seeds")
    runs = [run for run in results if run.procedure in procedures]
    rows = [[run for run in runs if run.variant == variant] for variant in VARIANTS]
    panels = figure.subplots(len(rows), max(map(len, rows)), squeeze=False)
    for axes in panels.flat:
        axes.set_axis_off()
    for row_panels, row in zip(panels, rows, strict=True):
        for axes, run in zip(row_panels, row, strict=False):
            scenes = close_scenes(results[run])
            worst = scenes[scenes["error"].argmax()]
            _show(axes, Performance(_setting(worst).scene(), models[run]).advance().world.render())
            title = f"{run.variant}, {run.procedure}, seed {run.seed}\n{worst['fate_1']}, {worst['fate_2']}"
            axes.set_title(title, fontsize=9)
    return figure


def _figures_4_to_8(results: Results) -> Figure:
    figure = Figure(figsize=(13, 7.5), layout="constrained")
    figure.suptitle("By the literal procedure. Figure 4 has a line for each training run; the boxes pool the runs.")
    panels = figure.subplot_mosaic("456\n778")
    pooled = {}
    for number, variant in enumerate(VARIANTS):
        runs = [table_1(rows) for rows in of_runs(results, "literal", variant)]
        pooled[f"variant {variant}"] = np.concatenate(runs)
        ranges = [[np.ptp(where(rows, distance=distance)["error"]) for rows in runs] for distance in DISTANCES]
        panels["4"].plot(DISTANCES, ranges, "o-", color=f"C{number}")[0].set_label(f"variant {variant}")
    panels["4"].set(title="Figure 4", xlabel=DISTANCE, ylabel="largest error less smallest", xticks=DISTANCES)
    panels["4"].legend(fontsize=8)
    close = {label: close_scenes(rows) for label, rows in pooled.items()}
    nine = {label: where(rows, distance=9) for label, rows in pooled.items()}
    _boxes(panels["5"], pooled, "error").set(title="Figure 5", xlabel=DISTANCE, ylabel=ERROR)
    _boxes(panels["6"], close, "error").set(title="Figure 6", xlabel=DISTANCE, ylabel=ERROR)
    _boxes(panels["7"], nine, "error", by_offset=True)
    panels["7"].set(title="Figure 7", xlabel="second seed's y less the first's (cells), at distance 9", ylabel=ERROR)
    _boxes(panels["8"], close, "box_shift").set(title="Figure 8", xlabel=DISTANCE, ylabel=BOX_SHIFT)
    for name in "4567":
        panels[name].set_yscale("log")  # a flood's error is thousands of times a lizard's
    return figure


def _figures_10_and_11(results: Results) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    figure.suptitle("Variant C by the literal procedure, with its runs pooled. The second seed's identity is 1.")
    rows = seed_study(np.concatenate(of_runs(results, "literal", "C")))
    groups = {f"first seed {first:g}": where(rows, identity_1=first) for first in np.unique(rows["identity_1"])}
    left, right = figure.subplots(1, 2)
    _boxes(left, groups, "error").set(title="Figure 10", xlabel=DISTANCE, ylabel=ERROR, yscale="log")
    _boxes(right, groups, "box_shift").set(title="Figure 11", xlabel=DISTANCE, ylabel=BOX_SHIFT)
    return figure


def _figures_3_and_9(results: Results, models: dict[Run, Model]) -> Figure:
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    figure.suptitle("Figure 3: two ideal pictures. Figure 9: the intact body of a literal C that moved furthest.")
    runs = [run for run in results if (run.procedure, run.variant) == ("literal", "C")]
    run = max(runs, key=lambda run: _intact_displacements(results[run]).max())
    setting = _setting(results[run][_intact_displacements(results[run]).argmax()])
    pictures = {}
    for ideal in (Setting(0, 6, 15, 0), Setting(0, 12, 0, 5)):
        picture = Performance(ideal.scene(), models[run]).ideal_picture()
        pictures[f"ideal, distance {ideal.distance}"] = to_rgb(picture)
    performance = Performance(setting.scene(), models[run])
    for step in (setting.seed_time + 100, 900):
        title = f"identities {setting.identity_1:g} and {setting.identity_2:g}, step {step}"
        pictures[title] = performance.advance(step - performance.world.time).world.render()
    *panels, curves = figure.subplots(1, 5)
    for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
        _show(axes, picture)
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=10)
    steps = range(10, 1001, 10)
    for other in [other for other in results if other.procedure == "literal" and other.seed == run.seed]:
        performance = Performance(setting.scene(), models[other])
        curves.plot(steps, [performance.advance(10).ideal_error() for _ in steps], label=f"variant {other.variant}")
    curves.set(xlabel="step of that scene", ylabel="mean squared error")
    curves.legend(fontsize=8)
    return figure


def _show(axes: Axes, picture: np.ndarray) -> None:
    """The part of a scene's picture that is round the seeds, widened to take in all tissue."""
    tissue = np.argwhere((picture < 255).any(axis=-1))[:, ::-1]
    places = np.concatenate([VIEW, tissue])
    left, top = places.min(axis=0)
    right, bottom = places.max(axis=0)
    axes.imshow(picture[top : bottom + 1, left : right + 1])


def _intact_displacements(rows: np.ndarray) -> np.ndarray:
    """For each scene with two intact bodies, the larger of their displacements; 0 for the others."""
    furthest = np.nan_to_num(np.fmax(rows["displacement_1"], rows["displacement_2"]))
    return furthest * ((rows["bodies"] == 2) & (rows["intact"] == 2))


def _setting(row: np.void) -> Setting:
    return Setting(*(row[column].item() for column in Setting._fields))


def _boxes(axes: Axes, groups: dict[str, np.ndarray], column: str, by_offset: bool = False) -> Axes:
    """Box plots of a column by distance or by relative offset, with a colour for each of three groups of rows."""
    for number, (label, rows) in enumerate(groups.items()):
        rows = rows[np.isfinite(rows[column])]
        along = rows["offset_2"] - rows["offset_1"] if by_offset else rows["distance"]
        places = np.unique(along)
        axes.boxplot(
            [rows[column][along == place] for place in places],
            positions=np.arange(len(places)) + (number - 1) / 4,
            widths=0.2,
            patch_artist=True,
            label=label,
            boxprops={"facecolor": f"C{number}"},
            flierprops={"markersize": 2},
            medianprops={"color": "k"},
        )
    axes.set(xticks=range(len(places)), xticklabels=places)
    axes.legend(fontsize=8)
    return axes
