"""The views of a run in memory, read just as if they had been recorded."""

import io
from functools import cached_property

from hushfit.actors.errors import BadInput
from hushfit.actors.view import View
from hushfit.sim.recording.reader import RecordedView, Recording
from hushfit.sim.recording.recorder import ViewWriter
from hushfit.sim.runner import Run


class LiveRecording(Recording):
    """It simulates only when its simulated view is first asked for."""

    def __init__(self, view: View, names: tuple[str, ...], spans: dict[str, float]) -> None:
        self._file = io.BytesIO()
        self._writer = writer = ViewWriter(view.name, self._file)
        writer.begin(view.tape_key)
        outermost = {path for path in view.calls if _is_outermost(path, view)}
        for path, call in view.calls.items():
            writer.enter(path, _among(path, names), call, path in outermost, 0.0)
        for passage in view.passages:
            writer.message(passage.sender, passage.receiver, passage.frame, 0.0)
        for path, output in view.outputs.items():
            writer.leave(path, view.calls[path], output, path in outermost, spans[path])
        writer.end(None)
        data = self._so_far()
        super().__init__(lambda: io.BytesIO(data), f"{view.name}'s view")

    @cached_property
    def simulated(self) -> RecordedView | None:
        self._writer.simulate()
        return Recording.from_bytes(self._so_far(), self.label).simulated

    def _so_far(self) -> bytes:
        self._writer.finish()
        return self._file.getvalue()


def recordings_of(run: Run) -> list[Recording]:
    if not run.views:
        raise BadInput("this run kept no views: pass views=True to hushfit.sim.run")
    names = _names(run)
    spans = {path: cost.seconds for path, cost in run.calls().items()}
    return [LiveRecording(run.views[name], names, spans) for name in run.outputs]


def _names(run: Run) -> tuple[str, ...]:
    """In a simulated world only the corrupt parties have views, and their roles place them."""
    passages = [passage for view in run.views.values() for passage in view.passages]
    names = sorted({n for p in passages for n in (p.sender, p.receiver)} - set(run.outputs))
    if not names:
        return tuple(run.outputs)
    for name in run.outputs:
        names.insert(next((call.role for call in run.views[name].calls.values()), 0), name)
    return tuple(names)


def _is_outermost(path: str, view: View) -> bool:
    steps = path.split("/")
    above = ("/".join(steps[:count]) for count in range(1, len(steps)))
    is_set_up = steps[0].endswith("]")
    return not is_set_up and not any(ancestor in view.calls for ancestor in above)


def _among(path: str, names: tuple[str, ...]) -> tuple[str, ...]:
    for step in path.split("/")[:-1]:
        if step.startswith("among-"):
            names = tuple(
                n for i in step.partition("#")[0].split("-")[1:] for n in names[int(i) :][:1]
            )
    return names
