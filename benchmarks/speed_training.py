"""speed.py's cases for train.py's families and the Distorting attack. The default detector is timed by `mad-fit`."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path

from timing import Bench, Figures, Row, program

_QUIET = [
    "--trainer.enable_progress_bar=false",
    "--trainer.enable_model_summary=false",
    "--trainer.devices=1",
]
_CNNS = ("resnet18", "resnet50", "efficientnet", "mobilenet")


def _baseline(function: str, *arguments: object) -> Callable[[], Figures]:
    code = (
        f"import baselines; print(*(f'{{n}}={{v}}' for n, v in baselines.{function}(*{arguments!r}).items()))"
    )
    return program(code, PYTHONPATH=str(Path(__file__).parent))


def _logged(name: str) -> list[float]:
    with next(Path("out").rglob("metrics.csv")).open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row[name]]


def _fit(bench: Bench, config: str, steps: int, *options: str) -> list[str]:
    """Three stretches of so many iterations."""
    length = [f"--trainer.max_steps={3 * steps}", f"--trainer.log_every_n_steps={steps}"]
    place = [f"--trainer.accelerator={bench.device.partition(':')[0]}", "--trainer.default_root_dir=out"]
    return ["train", "fit", f"--config={config}", *length, *place, *_QUIET, *options]


def _iteration(whole: Callable[[], Figures]) -> Callable[[], Figures]:
    """In the fastest stretch, as the run logs it."""
    return lambda: whole() | {"seconds": 1 / max(_logged("train/iterations_per_second"))}


def _people(bench: Bench) -> list[str]:
    if not bench.data:
        return ["sample:astronaut", "sample:hopper"]
    return [str(bench.video(name, 4)) for name in ("webcam-man-1.mp4", "conversation-200s.mp4")]


def _video_iterations(bench: Bench, kind: str, config: str, steps: int, *options: str) -> Iterator[Row]:
    """On a GPU the larger batch is the paper's."""
    on_gpu, (a, b) = bench.device != "cpu", _people(bench)
    for batch, count in ((6, steps), (64, steps)) if on_gpu else ((8, steps), (80, max(2, steps // 8))):
        data = [f"--data.a={a}", f"--data.b={b}", "--data.a_extra=null", "--data.finder=auto"]
        words = _fit(bench, config, count, *data, f"--data.batch_size={batch}", *options)
        words.append("--trainer.limit_val_batches=0")
        others = {name: _iteration(run) for name, run in bench.earlier(*words).items() if kind == "Tremor"}
        if kind in ("swapper", "OGAN"):
            others = {"plain loop": _baseline("video_loop", config, a, b, batch, count, bench.device)}
        yield Row(f"{kind} iteration", f"batch {batch}", _iteration(bench.faceward(*words)), others)
        if on_gpu and kind in ("swapper", "OGAN"):
            compiled = _iteration(bench.faceward(*words, "--config=trainer/compiled"))
            yield Row(f"{kind} iteration, compiled", f"batch {batch}", compiled, others)


def _scale(bench: Bench) -> str:
    return "cpu" if bench.device == "cpu" else "paper"


def swapper(bench: Bench) -> Iterator[Row]:
    adam = "--model.optimizer.muon=false"
    yield from _video_iterations(bench, "swapper", f"swap/{_scale(bench)}", 40, adam)


def swapper_run(bench: Bench) -> Iterator[Row]:
    """All of swap/cpu, beside Adam in a plain loop until it is as good."""
    a, b = _people(bench)
    words = _fit(bench, "swap/cpu", 500, f"--data.a={a}", f"--data.b={b}", "--trainer.log_every_n_steps=50")
    figures: Figures = {}

    def ours() -> Figures:
        figures.update(bench.faceward(*words)())
        seconds = sum(50 / rate for rate in _logged("train/iterations_per_second"))
        figures.update(seconds=seconds, loss=_logged("val/loss_a")[-1])
        return figures

    def plain() -> Figures:
        return _baseline("video_loop", "swap/cpu", a, b, 8, 4000, bench.device, figures["loss"])()

    yield Row("swap/cpu, to an equal loss", "batch 8", ours, {"plain loop": plain})


def ogan(bench: Bench) -> Iterator[Row]:
    yield from _video_iterations(bench, "OGAN", f"ogan/{_scale(bench)}", 12, "--model.iterations=0")


def tremor(bench: Bench) -> Iterator[Row]:
    yield from _video_iterations(bench, "Tremor", f"ogan/tremor-{_scale(bench)}", 16, "--model.iterations=0")


def quiver(bench: Bench) -> Iterator[Row]:
    yield from _video_iterations(bench, "Quiver", "quiver/tuned", 16, "--model.iterations=0")


def distorting(bench: Bench) -> Iterator[Row]:
    """Ours takes the fewest steps that come as far as Foolbox's thousand."""
    for faces in (1, 10):
        theirs = _baseline("distorting", faces, bench.device)()
        ours = _baseline("distorting", faces, bench.device, theirs["distance"])
        yield Row("Distorting attack", f"{faces} faces", ours, {"Foolbox": theirs.copy})


def cnns(bench: Bench) -> Iterator[Row]:
    folder = str(bench.morphs(40)) if bench.data else "sample:toy"
    sizes = ((3, 6), (30, 1)) if bench.device == "cpu" else ((16, 40), (160, 10))
    for name in _CNNS:
        for batch, steps in sizes:
            options = [f"--data.train={folder}", f"--data.batch_size={batch}", "--model.pretrained=false"]
            words = _fit(bench, f"morph/{name}", steps, *options, "--trainer.max_epochs=-1")
            plain = _baseline("cnn_loop", f"morph/{name}", folder, batch, steps, bench.device)
            ours = _iteration(bench.faceward(*words, "--trainer.val_check_interval=100000"))
            yield Row(f"{name} iteration", f"batch {batch}", ours, {"plain loop": plain})


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (swapper, swapper_run, ogan, tremor, quiver, distorting, cnns)
}
