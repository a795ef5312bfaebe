import json
from pathlib import Path

from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell

NOTEBOOK = Path(__file__).parents[1] / "docs/tutorial.ipynb"


def test_the_tutorial_runs_and_its_results_display(tmp_path):
    shell, shown = InteractiveShell(ipython_dir=str(tmp_path)), []
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            ran = shell.run_cell("".join(cell["source"]))
            ran.raise_error()
            shown.append(DisplayFormatter().format(ran.result)[0])
    pages = " ".join(each.get("text/html", "") for each in shown)
    assert "Krippendorff" in pages and '<img src="data:image/svg' in pages
    assert "beats the constant" in shell.user_ns["evaluation"].verdict
