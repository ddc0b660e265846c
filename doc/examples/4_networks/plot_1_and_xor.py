"""
AND needs one unit, XOR a hidden layer
======================================

A unit passes its score a0 + a·x through an activation. The identity gives linear regression, the
step a half-space, and the sigmoid logistic regression.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

from skcours.datasets import load_logic_gate
from skcours.linear_model import Perceptron
from skcours.neural_network import MLPClassifier
from skcours.plot import DecisionRegionDisplay

s = np.linspace(-5, 5, 1001)
_, ax = plt.subplots(figsize=(6, 3), layout="constrained")
ax.plot(s, s, ":", label="identity")
ax.plot(s, s > 0, "--", label="step")
ax.plot(s, expit(s), label="sigmoid")
ax.set(xlabel="score", ylabel="output", ylim=(-0.5, 1.5))
ax.legend()

# %%
# On AND, the perceptron's mistakes come to an end. On XOR they never do, since no line exists.

for gate in ["and", "xor"]:
    unit = Perceptron(shuffle=False, tol=None, max_iter=12).fit(*load_logic_gate(gate))
    print(f"{gate.upper()}, mistakes in each pass:", *unit.mistakes_)

# %%
# Set the weights by hand. One step unit computes AND. For XOR, two hidden units each cut off a
# corner. In the space of their outputs z, the two false rows coincide, and a line suffices.

# sphinx_gallery_thumbnail_number = 2
and_unit = MLPClassifier.from_weights([[[1], [1]]], [[-1.5]], activation="step")
hidden, output = [[1, -1], [-1, 1]], [[1], [1]]
network = MLPClassifier.from_weights([hidden, output], [[-0.5, -0.5], [-0.5]], activation="step")
output_unit = MLPClassifier.from_weights([output], [[-0.5]], activation="step")
X, y = load_logic_gate("xor")
(Z,) = network.hidden_activations(X)

_, axes = plt.subplots(1, 3, figsize=(9, 3.6), layout="constrained")
DecisionRegionDisplay.from_estimator(and_unit, *load_logic_gate("and"), ax=axes[0])
DecisionRegionDisplay.from_estimator(network, X, y, ax=axes[1])
DecisionRegionDisplay.from_estimator(output_unit, Z, y, ax=axes[2])
axes[0].set(title="AND: one unit")
axes[1].set(title="XOR: two hidden units")
axes[2].set(title="XOR in the hidden space", xlabel="z1", ylabel="z2")
plt.show()
