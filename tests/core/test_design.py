import numpy as np
import polars as pl

from dissensus.core.design import Design
from dissensus.core.items import Items


def items(texts, clusters):
    return Items(Items.of_texts(texts).frame, design=Design(cluster=pl.Series("prompt", clusters, pl.String)))


def partition(keys):
    return sorted(np.flatnonzero(keys == key).tolist() for key in set(keys))


def test_a_copied_text_joins_its_clusters_and_a_blank_cluster_joins_nothing():
    found = items(["a", "b", "b", "c", "d", "e", "f"], ["p", "p", "q", "q", "r", None, None])
    assert partition(found.clusters) == [[0, 1, 2, 3], [4], [5], [6]]
    np.testing.assert_array_equal(found.take(np.arange(7)[::-1]).clusters, found.clusters[::-1])


def test_the_design_travels_with_its_items():
    both = Items.concat([Items.of_texts(["a"]), items(["b", "c"], ["p", "q"])])
    assert both.take(np.array([2, 0])).design.cluster.to_list() == ["q", None]
