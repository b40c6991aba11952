"""Detectors that are loaded once and then judge any number of documents, from any number of threads."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch

import faceward
from faceward_core.devices import full_precision, pick_device
from faceward_core.downloads import DownloadError
from faceward_core.errors import InputError, UsageError
from faceward_core.faces.finders import make_finder
from faceward_core.faces.identity import SAME_PERSON_DISTANCE, Recogniser, fetch_recogniser
from faceward_core.files import as_paths, file_digest
from faceward_core.media.documents import Document, Source, name_of, open_document
from faceward_core.morph.captures import identified
from faceward_core.morph.detector import SHIPPED, SHIPPED_DIFFERENTIAL, Detector
from faceward_core.morph.faces import Face
from faceward_core.morph.findings import Finding
from faceward_core.morph.pages import Placed, likeness, portraits_on
from faceward_core.morph.systems.differential import DifferentialSystem, default_system_in
from faceward_core.progress import tell
from faceward_core.threads import side_by_side

Earlier = Callable[[Finding], list[Finding] | None]
"""From a file's names and checksums to its findings, if they are known already."""
Task = Callable[[AbstractContextManager[Any]], list[Finding]]
"""Judges one page. It uses the networks only within the context that it is given."""
# Two photos of one sitting in a studio reach a likeness of about 0.95.
_SAME_PICTURE = 0.98
# A network uses every core by itself, and PyTorch's precision is a setting of the whole process.
_ONE_NETWORK_AT_A_TIME = threading.RLock()


class Loaded(NamedTuple):
    detector: Detector
    name: str
    """The first digits of its file's SHA-256."""


class Examiner:
    """Judges photos, TIFFs and PDFs, alone or against a live capture. docs/python.md has an example.

    Args:
        model: A file from `mad fit`, in place of the shipped detectors.
        device: cpu, cuda, cuda:N or mps; by default a GPU if there is one.
        config: The training config of a model made with a plug-in.
        finder: A face finder's name, or the class path of your own.
        face_models: A folder with model files, used in place of a download.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str = "auto",
        *,
        config: str | Path | None = None,
        finder: str = "auto",
        face_models: str | Path | None = None,
    ) -> None:
        self.device = place = pick_device(device)
        self.model = Path(model) if model else None
        self._version: str = faceward.__version__
        self._loaded: dict[bool, Loaded] = {}
        with _ONE_NETWORK_AT_A_TIME:
            for path in [self.model] if self.model else [SHIPPED, SHIPPED_DIFFERENTIAL]:
                detector = load_detector(path, place, as_paths(config))
                self._loaded[detector.needs_capture] = Loaded(detector, file_digest(path)[:12])
                if networks := default_system_in(detector.system):
                    networks.load_backbone()
        self.finder = make_finder(finder, face_models, str(place))
        self._face_models = face_models

    @cached_property
    def recogniser(self) -> Recogniser | None:
        """Fetched for the first capture. None if it cannot be had, and the detector can do without."""
        try:
            return fetch_recogniser(self._face_models)
        except DownloadError as error:
            system = self._loaded[True].detector.system
            if isinstance(system, DifferentialSystem) and system.uses_recogniser:
                raise
            tell(f"faceward: whether photo and capture show one person is not checked: {error}")
            return None

    def judge(self, photo: Source, live: Source | None = None) -> list[Finding]:
        """A finding for each portrait of each page. Input that cannot be judged gives the verdict `error`."""
        return [finding for task in self.tasks(photo, live) for finding in task(_ONE_NETWORK_AT_A_TIME)]

    def judge_all(
        self, photos: Iterable[Source], live: Iterable[Source | None] | None = None
    ) -> Iterator[list[Finding]]:
        """What `judge` gives for each photo in turn. `live` holds one capture for each."""
        if any(isinstance(one, str | Path | bytes | bytearray) for one in (photos, live)):
            raise UsageError("judge_all takes lists of photos and of captures; judge takes one")
        pairs = ((photo, None) for photo in photos) if live is None else zip(photos, live, strict=True)
        return (self.judge(*pair) for pair in pairs)

    def loaded(self, with_capture: bool) -> Loaded:
        if with_capture not in self._loaded:
            cause = (
                "judges photos alone; leave out the model, or fit one with `mad fit --system differential`"
                if with_capture
                else "compares a photo with a live capture, and none was given"
            )
            raise UsageError(f"{self.model} {cause}")
        return self._loaded[with_capture]

    def tasks(
        self, photo: Source, live: Source | None = None, earlier: Earlier = lambda finding: None
    ) -> Iterator[Task]:
        """One for each page; or one with the findings of a file that cannot be opened or is known to `earlier`."""
        loaded = self.loaded(live is not None)
        recogniser = None if live is None else self.recogniser
        known: dict[str, Any] = {"path": name_of(photo), "live": None if live is None else name_of(live)}
        try:
            document, capture = open_document(photo), None
            known["sha256"] = document.sha256
            if live is not None:
                capture = _as_capture(open_document, live)
                known["live_sha256"] = capture.sha256
            if rows := earlier(Finding(**known)):
                yield finished(rows)
                return
            trusted = capture and _as_capture(self.only_portrait, capture).face
        except InputError as error:
            failure = Finding(**known, reason=error.cause)
            yield finished(earlier(failure) or [failure])
            return

        def judge_page(page: int, turn: AbstractContextManager[Any]) -> list[Finding]:
            on_page: dict[str, Any] = known | {"page": page, "pages": document.pages}
            try:
                portraits = self.portraits(document, page)
            except InputError as error:
                return [Finding(**on_page, reason=error.cause)]
            return [
                Finding(
                    **on_page,
                    **self._judge(replace(placed.face, capture=trusted), loaded, recogniser, turn),
                    portrait=number,
                    portraits=len(portraits),
                    turned=placed.turned,
                )
                for number, placed in enumerate(portraits, 1)
            ]

        yield from (partial(judge_page, page) for page in range(1, document.pages + 1))

    def run(self, tasks: Iterable[Task], keep: Callable[[Finding], None]) -> None:
        """Several at a time, and `keep` gets their findings in order. On a GPU they take turns at the networks."""
        turn = nullcontext() if self.device.type == "cpu" else threading.Lock()
        # Each task sets the precision and puts back what it found, so all must find the same.
        with (
            _ONE_NETWORK_AT_A_TIME,
            full_precision(self.device),
            side_by_side(lambda task: task(turn), tasks) as pages,
        ):
            for finding in chain.from_iterable(pages):
                keep(finding)

    def portraits(self, document: Document, page: int) -> list[Placed]:
        if not (found := portraits_on(document.scans(page), self.finder)):
            raise InputError(document.name, "no face found")
        return found

    def only_portrait(self, document: Document) -> Placed:
        if document.pages > 1:
            raise InputError(document.name, f"has {document.pages} pages, and must be one photo")
        if len(found := self.portraits(document, 1)) > 1:
            raise InputError(document.name, f"{len(found)} faces found; crop the photo to one")
        return found[0]

    def _judge(
        self, face: Face, loaded: Loaded, recogniser: Recogniser | None, turn: AbstractContextManager[Any]
    ) -> dict[str, Any]:
        with turn:
            if recogniser:
                face = identified(face, recogniser, self.finder)
            judgement, system = loaded.detector.judge(face), loaded.detector.system
        distance = face.distance_to_capture
        same_person = None if distance is None else distance < SAME_PERSON_DISTANCE
        if same_person is False:
            # A stranger's capture raises any photo's score, so only the photo itself can make it a morph.
            with turn:
                passes_alone = isinstance(system, DifferentialSystem) and system.passes_alone(face)
            verdict: Any = "morph" if judgement.verdict == "morph" and not passes_alone else "unsure"
            judgement = replace(judgement, verdict=verdict, reason="the capture shows a different person")
        elif face.capture and likeness(face, face.capture) > _SAME_PICTURE:
            reason = "the capture looks like a copy of the photo, and must be a new picture"
            judgement = replace(judgement, verdict="unsure", reason=reason)
        return vars(judgement) | {
            "face_width": face.width,
            "same_person": same_person,
            "detector": loaded.name,
            "faceward": self._version,
        }


def finished(findings: list[Finding]) -> Task:
    return lambda turn: findings


def _as_capture(read: Callable[[Any], Any], source: Source | Document) -> Any:
    try:
        return read(source)
    except InputError as error:
        raise InputError(error.path, f"the capture {name_of(error.path)}: {error.cause}") from error


def load_detector(model: Path | None, device: torch.device, configs: Sequence[str | Path] = ()) -> Detector:
    if not configs:
        return Detector.load(model, device)
    from faceward.training.jobs import Job  # Lightning takes seconds to import

    networks = [getattr(Job(config, 0).build("model"), "network", None) for config in configs]
    return Detector.load(model, device, [network for network in networks if network is not None])
