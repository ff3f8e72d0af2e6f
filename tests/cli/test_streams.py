"""Standard streams as shell scripts leave them."""

import subprocess
import sys

ROWS = "1 1:1\n-1 1:-1\n"
MAIN = "import sys; from kernelcore.cli import main; sys.exit(main())"


def shell(folder, arguments):
    (folder / "rows").write_text(ROWS)
    command = ["sh", "-c", f'"$0" -c "$1" {arguments}', sys.executable, MAIN]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_closed_streams_do_not_stop_training(tmp_path):
    assert shell(tmp_path, "train rows model <&- >&- 2>&-").returncode == 0
    assert (tmp_path / "model").read_text().startswith("svm_type c_svc\n")


def test_a_file_on_standard_input_is_not_overwritten(tmp_path):
    assert "it is also an input" in shell(tmp_path, "train - rows < rows").stderr
    assert (tmp_path / "rows").read_text() == ROWS
