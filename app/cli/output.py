"""What a command does with its result: print it, and save, predict and report as asked."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hushfit.actors.errors import BadInput, Refusal
from hushfit.cli.options import print_json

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
        """Neither the printed result nor the report is lost if the other fails."""
        try:
            self._print(result)
            sys.stdout.flush()
        finally:
            if self.report is not None:
                print(f"Wrote the report to {result.report(self.report)}", file=sys.stderr)
        if reason := result.shortfall():
            raise Refusal(reason)

    def _print(self, result: "Displayed") -> None:
        from hushfit.fitting.result import FitResult
        from hushfit.render.text import table_text
        from hushfit.results.predictions import prediction_table

        if not isinstance(result, FitResult) or not (self.save or self.predict):
            self._print_either(result.as_json() if self.json else result.summary())
            return
        try:
            if self.save is not None:
                result.save(self.save)
            items = result.as_json(self.predict and self._open(self.predict))
        except BadInput:
            Output(self.json).show(result)  # the fit may be hard to get again
            raise
        self._print_either(items if self.json else result.summary())
        if self.predict is not None and not self.json:
            predictions = result.predict(self._open(self.predict))
            print(f"\n{table_text(prediction_table(result.model, predictions))}")

    def _print_either(self, content: str | Sequence[Mapping[str, object]]) -> None:
        if isinstance(content, str):
            print(content)
        else:
            for item in content:
                print_json(item)
