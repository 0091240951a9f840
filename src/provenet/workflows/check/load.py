"""Loading a network whose stored certificate counts only once it has been derived again."""

from collections.abc import Sequence
from dataclasses import replace

from provenet.core.certificate import Certificate
from provenet.core.errors import CheckError, FileFormatError
from provenet.core.proof import UNCHECKED
from provenet.core.warn import warn
from provenet.formats import model_files
from provenet.formats.model_files import Model, OutputChoice
from provenet.network import Network
from provenet.network.graph_model import GraphModel


def load(
    model: Model, *, input_shape: Sequence[int] | None = None, outputs: OutputChoice | None = None
) -> Network | GraphModel:
    """The model in an .onnx, .safetensors or .npz file, gzipped or not, an `onnx.ModelProto`, a PyTorch module or a
    fitted scikit-learn perceptron. It is a `Network` if it is a chain of layers, and else a `GraphModel`.

    The outputs are the model's own, so a final Softmax stays. `outputs="logits"` gives the values before it. `outputs`
    may also list the tensors to keep, by their names or by their positions among the model's outputs.

    `input_shape` is the shape of one input without the batch axis, for a model that does not tell it. A warning
    says what was set aside, such as a label, and `caveats` also lists what had to be rounded.

    A file that `save` wrote comes with its names and proof. Its `certificate` is derived again, as by `check`, when
    it is first asked for. If the file was altered or claims too much, there is a warning and no certificate. One that
    the file alone cannot bear out, such as that of a fit to a table, has the basis "assumed" and says why.
    """
    network = model_files.load(model, input_shape=input_shape, outputs=outputs)
    if isinstance(network, GraphModel) or network.proof is None or network.proof.stated_basis is None:
        return network
    return replace(network, proof=replace(network.proof, derive=_derived))


def _derived(network: Network) -> Certificate | None:
    from provenet.workflows.check.recheck import recheck

    assert network.proof is not None
    try:
        derived = recheck(network)
    except CheckError as failure:
        warn(f"the stored certificate is set aside: {failure}")
        return None
    except FileFormatError as obstacle:
        assumed = network.proof.certificate
        others = [text for text in assumed.assumptions if text != UNCHECKED]
        return replace(assumed, assumptions=(*others, f"the file's claim is true; {obstacle}"))
    # The stated figures follow from the derived ones. The words on the method are the one part that is not compared.
    return replace(network.proof.stated, method=derived.method, checked_by=derived.checked_by)
