import subprocess
import sys

import pytest


def test_a_command_that_has_imported_triton_ends_quietly(tmp_path):
    pytest.importorskip("triton")
    program = "import triton, medcon.cli; medcon.cli.main()"
    command = [sys.executable, "-c", program, "similar", tmp_path / "absent", "DIA_I10"]
    (message,) = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert message.startswith("medcon: ")
