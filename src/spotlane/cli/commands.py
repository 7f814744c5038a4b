"""The commands and their help. Each names a job and hands it to the library."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import spotlane
from spotlane.beads.settings import DecodeSettings, EncodeSettings, TrainingSettings
from spotlane.calibration.settings import CalibrationSettings
from spotlane.cli.options import options_from
from spotlane.cli.terminal import progress, say, summarise
from spotlane.errors import AnalysisError
from spotlane.gel.settings import GelSettings
from spotlane.microarray.settings import MicroarraySettings
from spotlane.version import __version__

app = App(
    name="spotlane",
    help="Microarray, bead array and gel images in; numbers to publish out.",
    version=__version__,
    help_format="plaintext",
    result_action="return_none",
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
)
beads = App(name="beads", help="Map a bead array, read an assay on it, or train the detector.")
batch = App(name="batch", help="Analyse many samples and gather them in one table.")
app.command(beads)
app.command(batch)

Out = Annotated[Path, Parameter(name=("--out", "-o"), help="The folder to write the results in.")]
Channels = Annotated[
    list[Path], Parameter(name="image", help="The image: one file, or one file per channel.")
]
Layout = Annotated[
    Path | None, Parameter(help="Names of the spots: a GAL or GPR file, or a CSV or xlsx table.")
]
Ladder = Annotated[
    str | None,
    Parameter(help="The size standard: its name, its sizes such as 1000,500,250, or a table file."),
]
Maps = Annotated[
    list[Path] | None,
    Parameter(
        name="--map",
        consume_multiple=True,
        help="The chip's map.csv. Given several, or a folder, spotlane finds the right one.",
    ),
]
Model = Annotated[Path | None, Parameter(help="A model.json from `beads train`, to detect with.")]
Samples = Annotated[
    list[str], Parameter(name="input", help="Image files, folders, patterns or sample sheets.")
]
Workers = Annotated[
    int | None, Parameter(help="Samples to analyse at once. Default: one per core, up to 8.")
]
Scheduler = Annotated[
    str | None, Parameter(help="Address of a Dask scheduler, to run on a cluster instead.")
]


@app.command
@options_from(MicroarraySettings)
def microarray(image: Channels, /, *, out: Out, layout: Layout = None, **options: Any) -> None:
    """Grid a spotted array and measure its spots."""
    _run("microarray", out, image=image, layout=layout, **options)


@app.command
@options_from(GelSettings)
def gel(image: Channels, /, *, out: Out, ladder: Ladder = None, **options: Any) -> None:
    """Find the lanes of a gel or blot, and measure and size its bands."""
    _run("gel", out, image=image, ladder=ladder, **options)


@beads.command
@options_from(EncodeSettings)
def encode(
    images: Annotated[list[Path], Parameter(help="One picture after each batch, in order.")],
    /,
    *,
    out: Out,
    analytes: Annotated[Path | None, Parameter(help="A table of each batch's analyte.")] = None,
    model: Model = None,
    **options: Any,
) -> None:
    """Make a chip's map from the pictures taken while its beads were deposited."""
    _run("beads-encode", out, images=images, analytes=analytes, model=model, **options)


@beads.command
@options_from(DecodeSettings)
def decode(
    image: Channels, /, *, maps: Maps, out: Out, model: Model = None, **options: Any
) -> None:
    """Match a fluorescence image to a chip's map and give each analyte its signal."""
    _run("beads-decode", out, image=image, map=maps, model=model, **options)


@beads.command
@options_from(TrainingSettings)
def train(
    labels: Annotated[list[Path], Parameter(help="Labelled candidates, as `review` saves them.")],
    /,
    *,
    out: Out,
    **options: Any,
) -> None:
    """Fit a bead detector to a lab's own labelled candidates."""
    _run("beads-train", out, labels=labels, **options)


@batch.command(name="microarray")
@options_from(MicroarraySettings)
def batch_microarrays(
    inputs: Samples,
    /,
    *,
    out: Out,
    layout: Layout = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Analyse many spotted arrays."""
    _batch("microarray", inputs, out, workers, scheduler, layout=layout, **options)


@batch.command(name="gel")
@options_from(GelSettings)
def batch_gels(
    inputs: Samples,
    /,
    *,
    out: Out,
    ladder: Ladder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Analyse many gels or blots."""
    _batch("gel", inputs, out, workers, scheduler, ladder=ladder, **options)


@batch.command(name="beads", alias="decode")
@options_from(DecodeSettings)
def batch_wells(
    inputs: Samples,
    /,
    *,
    out: Out,
    maps: Maps = None,
    model: Model = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Decode many fluorescence images of bead arrays."""
    _batch("beads", inputs, out, workers, scheduler, map=maps, model=model, **options)


@app.command
@options_from(CalibrationSettings)
def calibrate(
    signals: Annotated[Path, Parameter(help="A batch's folder, or a table of signals.")],
    /,
    *,
    out: Out,
    standards: Annotated[
        Path | None, Parameter(help="A table of each standard's concentration by analyte.")
    ] = None,
    **options: Any,
) -> None:
    """Turn signals into concentrations, by the samples that are standards and blanks."""
    table = signals / "signals.csv" if signals.is_dir() else signals
    _run("calibrate", out, signals=table, standards=standards, **options)


@app.command
def review(
    folder: Annotated[Path, Parameter(help="The folder of a run or a batch.")],
    /,
    *,
    port: Annotated[int, Parameter(help="The port on this computer; 0 takes a free one.")] = 0,
    browser: Annotated[bool, Parameter(help="Open the page in the default browser.")] = True,
) -> None:
    """Check a run or a batch in the browser, and correct it."""
    spotlane.review.serve(folder, port=port, open_browser=browser)


@app.command
def demo(*, out: Out = Path("spotlane-demo")) -> None:
    """Simulate each assay, analyse it, and compare the result with the truth."""
    from spotlane.demo import run_demo

    with progress():
        verdicts = run_demo(out)
    for verdict in verdicts:
        say(f"{verdict.assay}: {verdict.accuracy}")
        say(f"  Report: {verdict.report}")


def _run(assay: str, out: Path, **arguments: Any) -> None:
    with progress():
        record = spotlane.runs.run(spotlane.runs.Job.of(assay, **arguments), out)
    summarise(record, out)


def _batch(
    assay: str,
    inputs: list[str],
    out: Path,
    workers: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    with progress():
        study = spotlane.batch.run(
            assay, inputs, out, workers=workers, scheduler=scheduler, **options
        )
    summarise(study.record, out)
    if study.failures:
        raise AnalysisError(f"{study.failures} sample(s) failed. {out / 'summary.csv'} says why.")
