"""Running a JAX function on SecretFlow SPU's dealer-free CHEETAH protocol, for the peer scripts.

SPU pins an old numpy, so give it a Python 3.11 of its own, and name that in SPU_PYTHON:

    pip install spu==0.9.5 jax==0.4.34 jaxlib==0.4.34 numpy==1.26.4

Both parties are threads of its simulator. Times include key set-up, but not imports or compiling.
"""

import json
import re
import tempfile
import time
from pathlib import Path

import jax
from spu import libspu
from spu.utils import frontend, simulation

jax.config.update("jax_enable_x64", True)

OT_KINDS = "YACL_Softspoken", "YACL_Ferret"


def run(function, inputs, ot, ring=64, **settings):
    """The function's outputs on secret inputs, and the cost."""
    config = libspu.RuntimeConfig()
    chosen = {
        "protocol": "CHEETAH",
        "field": f"FM{ring}",
        "cheetah_2pc_config": {"ot_kind": ot},
        "enable_pphlo_profile": True,  # for the link's byte counts
    }
    config.ParseFromJsonString(json.dumps(chosen | settings))
    with tempfile.TemporaryDirectory() as folder:
        log = libspu.logging.LogOptions()
        log.enable_console_logger, log.system_log_path = False, str(Path(folder, "log"))
        libspu.logging.setup_logging(log)
        program, _ = frontend.compile(
            frontend.Kind.JAX,
            function,
            inputs,
            {},
            [f"input{place}" for place in range(len(inputs))],
            [libspu.Visibility.VIS_SECRET] * len(inputs),
            lambda outputs: [f"output{place}" for place in range(len(outputs))],
        )
        wall, cpu = time.perf_counter(), time.process_time()
        outputs = simulation.Simulator(2, config)(program, *inputs)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        link = re.search(r"send bytes (\d+), recv bytes (\d+)", Path(folder, "log").read_text())
    return outputs, {"seconds": wall, "cpu_seconds": cpu, "bytes": int(link[1]) + int(link[2])}
