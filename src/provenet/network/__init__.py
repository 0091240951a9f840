"""Networks, their calculus, and the classical ReLU constructions."""

from provenet.network.activations import Activation, activation
from provenet.network.calculus.combination import linear_combination, parallel
from provenet.network.calculus.composition import compose, identity
from provenet.network.calculus.conversion import convert_activation
from provenet.network.calculus.folding import product, product_error, sawtooth, square, square_error
from provenet.network.calculus.trees import maximum, minimum
from provenet.network.evaluate.exact import evaluate_exactly
from provenet.network.layer import Layer
from provenet.network.network import Network
from provenet.network.pooling import MaxPool
from provenet.network.weights.convolution import Conv
from provenet.network.weights.matrices import Dense, Sparse

__all__ = [
    "Activation",
    "Conv",
    "Dense",
    "Layer",
    "MaxPool",
    "Network",
    "Sparse",
    "activation",
    "compose",
    "convert_activation",
    "evaluate_exactly",
    "identity",
    "linear_combination",
    "maximum",
    "minimum",
    "parallel",
    "product",
    "product_error",
    "sawtooth",
    "square",
    "square_error",
]
