"""Every protocol ships with its simulators and an audit entry, and passes the audit."""

import importlib
import pkgutil
from collections import Counter

import pytest

import hushfit.protocols
from hushfit.actors.protocol import Functionality
from hushfit.sim import catalog
from hushfit.sim.audit import check_entry
from hushfit.sim.audit.checks import missing_parts

ENTRIES = catalog.entries()


def every_protocol():
    modules = pkgutil.walk_packages(hushfit.protocols.__path__, "hushfit.protocols.")
    values = (v for module in modules for v in vars(importlib.import_module(module.name)).values())
    return list(dict.fromkeys(value for value in values if isinstance(value, Functionality)))


def title(entry):
    return f"{entry.protocol.name} {entry.label}".strip()


@pytest.mark.parametrize("protocol", every_protocol(), ids=lambda protocol: protocol.name)
def test_a_protocol_has_simulators_and_an_entry(protocol):
    assert missing_parts(protocol) == []
    assert any(entry.protocol is protocol for entry in ENTRIES), "add an entry in sim/catalog"


def test_names_are_unique_and_include_the_documented_ones():
    names = [protocol.name for protocol in every_protocol()]
    for listed in names, map(title, ENTRIES):
        assert [name for name, count in Counter(listed).items() if count > 1] == []
    documented = "product compare adapter residual-paillier residual secure-sum ring-sum"
    assert set(documented.split()) <= set(names)


@pytest.mark.parametrize("entry", ENTRIES, ids=title)
def test_the_audit_finds_nothing(entry):
    failed = [str(check) for check in check_entry(entry, seed=0) if not check.passed]
    assert not failed, "\n".join(failed)
