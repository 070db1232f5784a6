"""`python -m benchmarks [NAME...]` runs benchmarks, or groups of them. By default, those of the speed goals."""

import subprocess
import sys
import time

GROUPS = {
    "goals": ("peers", "sandbox", "early_stop", "cluster", "cluster_million", "queue"),
    "features": ("startup", "targets", "evaluators", "analysis", "datasets", "reports", "reviews", "receiver"),
    "scale": ("gateway", "cluster_commands", "cluster_shards", "cluster_costs"),
}


def main(asked):
    known = [name for names in GROUPS.values() for name in names]
    names = [name for each in asked for name in GROUPS.get(each, [each])]
    if unknown := [name for name in names if name not in known]:
        sys.exit(f"There is no benchmark {unknown[0]}. Choose from {', '.join([*GROUPS, *known])}.")
    failed = []
    for name in names:
        print(f"\n## {name}", flush=True)
        started = time.monotonic()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
        print(f"\n({name} took {time.monotonic() - started:.0f} s)", flush=True)
    if failed:
        sys.exit(f"These failed, or missed a goal: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["goals"])
