from types import SimpleNamespace

import pytest

from kernelcore.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        found = main([word for each in arguments for word in str(each).split()])
        out, err = capsys.readouterr()
        assert found == status, err
        return SimpleNamespace(out=out, err=err)

    return command
