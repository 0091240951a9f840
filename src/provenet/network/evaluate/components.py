"""Runs of wide layers that fall apart into narrow components, such as the sawteeth of many squares side by side."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from provenet.network.layer import Layer


def bundles(layers: Sequence[Layer], width: int) -> list[NDArray[np.intp]]:
    """Each neuron's bundle, for as many of the first layers as allow that.

    After the first layer a neuron reads only its own bundle, and no bundle has more than `width` neurons in a layer.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    components = np.arange(layers[0].outputs)
    # For each component, a bound on its neurons in any one layer.
    widths = np.ones(len(components))
    labels, renamings = [components], []
    for layer in layers[1:]:
        entries, count = layer.weight.to_csr().tocoo(), len(widths)
        edges = np.ones(entries.nnz, bool), (labels[-1][entries.col], count + entries.row)
        total, merged = connected_components(coo_array(edges, shape=(count + layer.outputs,) * 2), directed=False)
        grown = np.maximum(np.bincount(merged[:count], widths, total), np.bincount(merged[count:], minlength=total))
        if grown.max() > width // 2:
            break
        widths = grown
        labels.append(merged[count:])
        renamings.append(merged[:count])
    bundle_of = (np.cumsum(widths) // (width // 2)).astype(np.intp)
    result = [bundle_of[labels.pop()]]
    for renaming in reversed(renamings):
        bundle_of = bundle_of[renaming]
        result.append(bundle_of[labels.pop()])
    return result[::-1]
