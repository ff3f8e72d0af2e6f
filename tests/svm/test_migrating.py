import re
from pathlib import Path


def test_the_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert float(capsys.readouterr().out) > 0.95
