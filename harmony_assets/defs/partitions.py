"""The grid of models and benchmarks."""

from collections.abc import Sequence

import dagster as dg

from harmony_assets.pipeline.plan import Pair

MODELS, BENCHMARKS = "harmony_models", "harmony_benchmarks"

pairs = dg.MultiPartitionsDefinition(
    {
        "model": dg.DynamicPartitionsDefinition(name=MODELS),
        "benchmark": dg.DynamicPartitionsDefinition(name=BENCHMARKS),
    }
)


def partition_key(pair: Pair) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"model": pair.model, "benchmark": pair.benchmark})


def pair_of(context: dg.AssetExecutionContext) -> Pair:
    return Pair(**context.multi_partition_key.keys_by_dimension)


def add_to_grid(instance: dg.DagsterInstance, cells: Sequence[Pair]) -> None:
    instance.add_dynamic_partitions(MODELS, list(dict.fromkeys(pair.model for pair in cells)))
    instance.add_dynamic_partitions(BENCHMARKS, list(dict.fromkeys(pair.benchmark for pair in cells)))
