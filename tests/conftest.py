import gc
import os
from functools import lru_cache

from hypothesis import HealthCheck, settings
from nacl import bindings as sodium

# Its idle threads spin on the other workers' cores. This must come before numpy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Runs with the same seed make the same base OTs. These functions are pure, and lie below the code
# that the audit traces.
for name in (
    "crypto_core_ed25519_add",
    "crypto_core_ed25519_sub",
    "crypto_scalarmult_ed25519_base_noclamp",
    "crypto_scalarmult_ed25519_noclamp",
):
    setattr(sodium, name, lru_cache(1 << 16)(getattr(sodium, name)))

common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=20, derandomize=True, **common)
settings.register_profile("thorough", max_examples=500, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks every imported module
