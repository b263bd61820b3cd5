"""Plots under IPython's inline back end, which is what a notebook runs."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
from IPython.core.formatters import DisplayFormatter

import gbssl

SCRIPT = """
from IPython.core.interactiveshell import InteractiveShell

shell, shown = InteractiveShell.instance(), []
shell.enable_gui = lambda gui: None
shell.display_pub.publish = lambda data, **_: shown.extend(data)
shell.displayhook.write_output_prompt = lambda: None
shell.displayhook.write_format_data = lambda data, _: shown.extend(data)
shell.enable_matplotlib("inline")
shell.run_cell("import gbssl, numpy, matplotlib.pyplot as plt; fit = gbssl.pca(numpy.eye(5), 2)")
for cell in [
    "gbssl.plot.spectrum(fit)",
    "figure = gbssl.plot.pca_map(fit)",
    "gbssl.plot.spectrum(fit, ax=plt.subplots()[1])",
]:
    shown.clear()
    shell.run_cell(cell).raise_error()
    print("pictures:", shown.count("image/png"))
"""


def test_a_plot_draws_once(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert printed.splitlines() == ["pictures: 1"] * 3


def test_elsewhere_showing_a_figure_leaves_it_open():
    plt.switch_backend("agg")
    figure = gbssl.plot.spectrum(gbssl.pca(np.eye(5), 2))
    DisplayFormatter().format(figure)
    assert plt.fignum_exists(figure.number)
    plt.close(figure)
