"""A document for a terminal."""

import textwrap
import unicodedata
from collections.abc import Mapping

from hushfit.results.document import Block, Document, Facts, Paragraph, Section, Table
from hushfit.wording import plain

WIDTH = 96
LONGEST_NAME = 44  # a longer one gets a line to itself
INDENT = "  "
FLAG = "!"


def document_text(document: Document) -> str:
    label = f" ({document.label})" if document.label else ""
    head = [
        *_wrap(f"{document.title}{label}"),
        *_wrap(document.subtitle),
        *_facts(document.facts, ""),
    ]
    parts = [head, *map(_section, document.sections)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def table_text(table: Table) -> str:
    return "\n".join(_table(table, ""))


def columns_wide(text: str) -> int:
    """Chinese and Japanese characters take two columns, and accents none."""
    if text.isascii():
        return len(text)
    widths = (
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )
    return sum(widths)


def _section(section: Section) -> list[str]:
    lines = _wrap(": ".join(filter(None, [section.label, section.title])))
    if section.kind == "analysis":
        lines.append("=" * columns_wide(lines[0]))
    after_table = False
    for block in section.blocks:
        if body := _block(block):
            is_titled = isinstance(block, Table) and bool(block.title)
            lines += [""] * (is_titled or after_table) + body
            after_table = isinstance(block, Table)
    return lines


def _block(block: Block) -> list[str]:
    match block:
        case Paragraph(text, _, lead):
            return _wrap(f"{lead} {text}".strip(), INDENT)
        case Facts(values):
            return _facts(values, INDENT)
        case Table():
            return _table(block, INDENT)
    return []


def _facts(values: Mapping[str, str], indent: str) -> list[str]:
    lines: list[str] = []
    for item in (plain(f"{name}: {value}") for name, value in values.items()):
        if lines and len(lines[-1]) + len(item) + 3 <= WIDTH:
            lines[-1] += f"   {item}"
        else:
            lines.append(indent + item)
    return lines


def _table(table: Table, indent: str) -> list[str]:
    """Names to the left and numbers to the right."""
    table = table.without_blank_columns()
    names = [table.header[0], *(INDENT * row.nested + row.name for row in table.rows)]
    names = list(map(plain, names))
    cells = [list(map(plain, each)) for each in (table.header[1:], *(r.cells for r in table.rows))]
    widths = [max(map(columns_wide, column)) for column in zip(*cells, strict=True)]
    left = max((width for width in map(columns_wide, names) if width <= LONGEST_NAME), default=0)
    ends = ["", *(f"{FLAG * row.flagged:1} {plain(row.remark)}" for row in table.rows)]
    beside = len(indent) + left + sum(widths) + 2 * len(widths) + max(map(len, ends)) < WIDTH + 4

    lines = _wrap(table.title, indent)
    for name, row, end in zip(names, cells, ends, strict=True):
        if columns_wide(name) > left:
            lines.append(indent + name)
            name = ""
        padded = (" " * (w - columns_wide(c)) + c for c, w in zip(row, widths, strict=True))
        line = "  ".join([name + " " * (left - columns_wide(name)), *padded])
        lines.append(f"{indent}{line} {end if beside else end[:1]}".rstrip())
        if not beside:
            lines += _wrap(end[2:], indent + 2 * INDENT)
    return lines + _wrap(table.note, indent)


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        plain(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent or INDENT,
        break_long_words=False,
        break_on_hyphens=False,
    )
