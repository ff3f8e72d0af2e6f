import re
from pathlib import Path


def test_the_examples_run(capsys):
    page = (Path(__file__).parents[2] / "docs" / "kernel-methods.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "would need 24,000.0 GB" in capsys.readouterr().out
