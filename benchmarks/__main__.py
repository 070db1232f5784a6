"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all that need no cluster."""

import subprocess
import sys

LOCAL = (
    "peers",
    "targets",
    "evaluators",
    "sandbox",
    "datasets",
    "analysis",
    "early_stop",
    "reports",
    "reviews",
    "receiver",
)

if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:] or LOCAL:
        print(f"\n## {name}", flush=True)
        failed |= subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode != 0
    sys.exit(failed)
