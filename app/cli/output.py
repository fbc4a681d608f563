"""What a command does with its result: print it, and save, predict and report as asked."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hushfit.actors.errors import BadInput, Refusal
from hushfit.cli.endings import tell
from hushfit.cli.options import json_lines

if TYPE_CHECKING:
    from hushfit.render.displayed import Displayed
    from hushfit.tables import Table


@dataclass(frozen=True)
class Output:
    json: bool
    report: Path | None = None
    predict: Path | None = None
    save: Path | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()

    def check(self, others: Iterable[Path | None], models: Iterable[str] = ()) -> None:
        """A long run should not be lost to a mistyped path or a missing column.

        `others` are the other files and folders that the run reads or writes.
        """
        from hushfit.files import check_writable
        from hushfit.render.pages import check_page_path

        taken = [path.expanduser().resolve() for path in (*others, self.predict) if path]
        for option, path, check in (
            ("--save", self.save, check_writable),
            ("--report", self.report, check_page_path),
        ):
            if path is not None:
                if (target := check(path).resolve()) in taken:
                    raise BadInput(f"{option} {path} would overwrite another file of this run")
                taken.append(target)
        if self.predict is not None:
            from hushfit.protocols.statistics.parser import parse

            new_rows = self._open(self.predict)
            for needs in filter(None, (parse(model).predictor_needs() for model in models)):
                new_rows.select(needs)

    def _open(self, table: Path) -> "Table":
        from hushfit.tables import open_table

        return open_table(table, encoding=self.encoding, missing=self.missing)

    def check_for_study(self, study: Path, others: Iterable[Path | None]) -> None:
        from hushfit.deployment.study import load_study

        loaded = load_study(study)
        models: tuple[str, ...] = getattr(loaded.settings, "models", ())
        if (self.predict or self.save) and not models:
            raise BadInput(f"--predict and --save are for a fit, and this study is a {loaded.task}")
        pins = [loaded.path.parent / member.certificate for member in loaded.members.values()]
        self.check([study, *pins, *others], models)

    def show(self, result: "Displayed") -> None:
        """A run may be hard to repeat, so each way out is tried, whichever of the others fail."""
        with ExitStack() as later:
            if self.report is not None:
                later.callback(self._write_report, result, self.report)
            try:
                text = self._save_and_predict(result)
            except (Exception, KeyboardInterrupt):
                _print(self._text(result))
                raise
            _print(text)
        if reason := result.shortfall():
            raise Refusal(reason)

    def _save_and_predict(self, result: "Displayed") -> str:
        if self.save is None and self.predict is None:
            return self._text(result)
        from hushfit.fitting.result import FitResult
        from hushfit.render.text import table_text
        from hushfit.results.predictions import prediction_table

        if self.save is not None and isinstance(result, FitResult):
            result.save(self.save)
        if self.predict is None or not isinstance(result, FitResult):
            return self._text(result)
        new_rows = self._open(self.predict)
        if self.json:
            return json_lines(result.as_json(new_rows))
        predictions = result.predict(new_rows)
        table = table_text(prediction_table(result.model, predictions))
        return "\n\n".join([result.summary(), table, *predictions.warnings])

    def _text(self, result: "Displayed") -> str:
        return json_lines(result.as_json()) if self.json else result.summary()

    @staticmethod
    def _write_report(result: "Displayed", path: Path) -> None:
        tell(f"Wrote the report to {result.report(path)}")


def _print(text: str) -> None:
    try:
        print(text, flush=True)
    except OSError as error:
        tell(text)
        raise BadInput(
            f"cannot write to standard output: {error.strerror}. The result is above"
        ) from None
