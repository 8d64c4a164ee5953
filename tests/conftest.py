"""Fixtures: an IPython shell in this process, and JupyterLab in a browser."""

import atexit
import os
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """A fresh IPython shell with nbreg loaded, in an empty folder."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, user_ns={})
    shell.run_line_magic("load_ext", "nbreg")
    yield shell
    atexit.unregister(shell.atexit_operations)  # Each would collect all garbage again at exit.
    shell.restore_sys_module_state()
    InteractiveShell.clear_instance()


@pytest.fixture(scope="module")
def jupyter(tmp_path_factory):
    """A `lab.Session` on a laptop's screen. Without a browser the test skips, but fails in CI."""
    lacks = pytest.fail if os.environ.get("CI") else pytest.skip
    if not (find_spec("playwright") and find_spec("jupyterlab")):
        lacks("browser tests need playwright and jupyterlab")
    import lab

    if not lab.find_browser():
        lacks("browser tests need Chromium: run `playwright install chromium`")
    with lab.lab(tmp_path_factory.mktemp("notebooks"), width=1366, height=768) as session:
        yield session


@pytest.fixture
def small():
    """Sixty made-up rows."""
    y, x, z = np.random.default_rng(0).normal(size=(3, 60))
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": np.arange(60) % 6, "t": np.arange(60) // 6})
