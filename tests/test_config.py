from threadpoolctl import threadpool_limits

import kernelcore
from kernelcore._core import simd


def test_show_config_gives_the_settings_in_force(capsys):
    before = simd.selected()
    simd.select("baseline")
    try:
        with threadpool_limits(1):
            kernelcore.show_config()
    finally:
        simd.select(before)
    facts = dict(line.split(":", 1) for line in capsys.readouterr().out.splitlines())
    assert facts["kernelcore"].strip() == kernelcore.__version__
    assert facts["instruction set"].split()[0] == "baseline"
    assert facts["threads"].split()[0] == "1"
