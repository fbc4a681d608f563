"""Writing and reading the model file: versioned JSON that holds declared outputs only."""

import codecs
from pathlib import Path

import msgspec
import numpy as np

from hushfit.actors.errors import BadInput
from hushfit.files import PathName, write_whole
from hushfit.fitting import model_format
from hushfit.fitting.model_format import FORMAT, MIGRATIONS, VERSION
from hushfit.fitting.settings import MAX_MODELS, Split
from hushfit.protocols.disclosure.rules import Rules
from hushfit.protocols.statistics.model import Model

MAX_BYTES = 1 << 29


class SavedModels(msgspec.Struct, frozen=True):
    split: Split
    parties: tuple[str, ...]
    models: tuple[Model, ...]
    disclosures: tuple[str, ...] = ()
    rules: Rules | None = None
    warnings: tuple[str, ...] = ()
    noise: float = 0.0
    options: dict[str, str] = {}


def write(saved: SavedModels, path: PathName) -> None:
    document = {"format": FORMAT, "version": VERSION} | msgspec.to_builtins(saved)
    file = msgspec.convert(document, model_format.File)
    write_whole(Path(path).expanduser(), msgspec.json.encode(file) + b"\n")


def read(path: PathName) -> SavedModels:
    try:
        if Path(path).expanduser().stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is too large to be a hushfit model")
        text = Path(path).expanduser().read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    try:
        file = _upgraded(msgspec.json.decode(text, type=model_format.Document))
        saved = msgspec.convert(msgspec.to_builtins(file), SavedModels)
        if not 1 <= len(saved.models) <= MAX_MODELS:
            raise ValueError(f"it must hold from 1 to {MAX_MODELS} models")
        for model in saved.models:
            _check(model)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not a model that this hushfit can read: {error}") from None
    return saved


def _upgraded(document: model_format.Document) -> model_format.File:
    header = msgspec.convert(document, model_format.Header)
    if header.format != FORMAT or header.version < 1:
        raise ValueError("it has another format")
    if header.version > VERSION:
        raise ValueError(f"its version is {header.version}; upgrade hushfit to open it")
    for version in range(header.version, VERSION):
        document = MIGRATIONS[version](document)
    return msgspec.convert(document, model_format.File)


def _check(model: Model) -> None:
    design = model.design
    for variable in design.parsed.variables:
        encoding = design.encodings.get(variable.label)
        if encoding is None or not variable.admits(encoding):
            raise ValueError(f"{variable.label} is not described")
    sizes = {len(model.weights), len(model.basis_means), len(model.covariance_root)}
    if sizes != {design.size} or np.ndim(model.covariance_root) != 2:
        raise ValueError("its coefficients do not match its formula")
    if any(len(block.shift) not in (0, block.size) for block in design.blocks):
        raise ValueError("its centring does not match its formula")
    for block in design.blocks:
        spare = block.gaps.columns
        if block.size < 1 or len({*spare} & {*range(block.size + len(spare))}) < len(spare):
            raise ValueError("its empty cells do not match its formula")
    if not 0 <= model.edf < model.n or model.deviance < 0:
        raise ValueError("its statistics are impossible")
    _ = model.likelihood  # which refuses an unknown family or link
