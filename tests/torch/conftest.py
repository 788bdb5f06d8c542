import os

import pytest

from relaxc.relax.ir.instrument import WellFormedInstrument
from relaxc.transform import PassContext

PassContext.current().override_instruments([WellFormedInstrument()])
os.environ["RELAXC_CACHE_MB"] = "0"


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=1, help="run every Nth of the tests that are marked as sampled")


def pytest_configure(config):
    config.addinivalue_line("markers", "sampled: one of many, of which --sample takes some")


def pytest_collection_modifyitems(config, items):
    sampled = [item for item in items if item.get_closest_marker("sampled")]
    dropped = set(sampled) - set(sampled[:: config.getoption("sample")])
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(autouse=True)
def fresh_pytorch():
    import torch

    torch.compiler.reset()
    torch.manual_seed(0)
