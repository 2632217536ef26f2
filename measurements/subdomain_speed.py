"""Time and peak memory from divergences to subdomains, on synthetic distributions with 12 weak topics.

python measurements/subdomain_speed.py 2376 [--reading direct] [--refits 0]
"""

import argparse
import resource
import time

import numpy as np
from scipy.special import softmax

from harmony_assets.method.affinity import build_affinity
from harmony_assets.method.clustering import find_subdomains
from harmony_assets.method.divergence import divergence_matrix
from harmony_assets.method.settings import ClusterSettings, GraphSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=int)
    parser.add_argument("--reading", choices=("default", "direct"), default="default")
    parser.add_argument("--refits", type=int, default=ClusterSettings().refits)
    arguments = parser.parse_args()
    random, n = np.random.default_rng(0), arguments.items
    topics = random.normal(scale=0.18, size=(12, 200))[random.integers(12, size=n)]
    divergences = divergence_matrix([softmax(topics + random.normal(scale=0.5, size=(n, 200)), axis=1)])
    keys, graph = [str(item) for item in range(n)], GraphSettings(arguments.reading)
    start = time.process_time()
    build_affinity(divergences, keys, graph)
    middle = time.process_time()
    find_subdomains(divergences, keys, graph, ClusterSettings(refits=arguments.refits))
    print(
        f"{n} items: graph {middle - start:.1f} s, subdomains {time.process_time() - middle:.1f} s of CPU, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB"  # Linux counts KiB
    )


if __name__ == "__main__":
    main()
