import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from file_cases import sample

from kernelcore import SVC
from kernelcore.io import save, write_libsvm, write_libsvm_model

WRITERS = {
    "data": lambda path: write_libsvm(path, *sample()),
    "model": lambda path: write_libsvm_model(path, SVC().fit(*sample())),
    "saved": lambda path: save(path, SVC().fit(*sample())),
}


@pytest.mark.parametrize("name", ["old", "old.gz"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_full_disk_leaves_the_old_file(writer, name):
    WRITERS[writer](name)
    before, limits = Path(name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            WRITERS[writer](name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir() == [name]
    assert Path(name).read_bytes() == before


def test_a_kill_leaves_the_old_file():
    Path("old").write_text("1 1:1\n")
    code = (
        "import os; from kernelcore.io._streams import writing\n"
        "with writing('old') as write: write(bytes(100_000)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == -signal.SIGKILL
    assert Path("old").read_text() == "1 1:1\n"


def test_links_and_permissions_are_kept():
    Path("private").touch(0o600)
    Path("link").symlink_to("private")
    write_libsvm("link", [[2]], [1])
    assert Path("link").is_symlink()
    assert Path("private").read_text() == "1 1:2\n"
    assert Path("private").stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_into():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_libsvm("pipe", [[2]], [1])
    assert os.read(reader, 100) == b"1 1:2\n"
    os.close(reader)
