"""What a result has to say, apart from how it is shown. All text in it is plain, and untrusted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from hushfit.results.figures import Figure

Tone = Literal["plain", "note", "good", "warn"]
Json = dict[str, Any]


class Paragraph(NamedTuple):
    text: str
    tone: Tone = "plain"
    lead: str = ""  # opening words, which are stressed


class Facts(NamedTuple):
    values: Mapping[str, str]


class Row(NamedTuple):
    name: str
    cells: Sequence[str]
    remark: str = ""
    flagged: bool = False
    nested: bool = False  # it is a part of the last row that is not


class Table(NamedTuple):
    title: str
    header: Sequence[str]  # of the names, and then of each cell
    rows: Sequence[Row]
    note: str = ""
    minor: bool = False  # a page may fold it away

    def without_blank_columns(self) -> "Table":
        kept = [i for i in range(len(self.header) - 1) if any(row.cells[i] for row in self.rows)]
        return self._replace(
            header=[self.header[0], *(self.header[i + 1] for i in kept)],
            rows=[row._replace(cells=[row.cells[i] for i in kept]) for row in self.rows],
        )


class Gallery(NamedTuple):
    """Figures are worked out only for a renderer that draws them."""

    figures: Callable[[], Sequence[Figure]]
    notes: Sequence[str] = ()


Block = Paragraph | Facts | Table | Gallery


class Section(NamedTuple):
    kind: str  # such as "verdict" or "model", by which a page styles it
    title: str
    blocks: Sequence[Block]
    label: str = ""  # goes before the title
    tone: Tone = "plain"
    minor: bool = False


class Document(NamedTuple):
    title: str
    subtitle: str
    facts: Mapping[str, str]
    sections: Sequence[Section]
    label: str = ""  # whose copy it is


class Result(ABC):
    @abstractmethod
    def document(self) -> Document:
        """Everything that the summary, the report and the plots show."""

    @abstractmethod
    def as_json(self) -> list[Json]:
        """What `--json` prints, one object a line."""

    def shortfall(self) -> str | None:
        """Why a part of what was asked for is missing. A command then ends with a refusal."""
        return None


def as_builtins(item: Mapping[str, object]) -> Json:
    """The round trip turns NaN and infinity, which JSON lacks, into null."""
    return msgspec.json.decode(msgspec.json.encode(item), type=Json)
