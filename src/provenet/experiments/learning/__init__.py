"""The book's chapters 10 to 16."""

from provenet.experiments.experiment import Experiment

EXPERIMENTS: tuple[Experiment, ...] = (
    Experiment("gradient-descent", "book, Figures 10.1 and 10.3", "Gradient descent and the heavy ball"),
    Experiment("convergence-bounds", "book, chapter 10", "Runs beside their convergence bounds"),
    Experiment("linearisation", "book, Figures 11.1 and 11.2", "A model beside its linearisation"),
    Experiment("tangent-kernel", "book, Theorems 11.16 and 11.30", "The tangent kernel converges"),
    Experiment("lazy-training", "book, section 11.5", "Wide networks train like their linearisation"),
    Experiment("gaussian-process", "book, Figure 11.3", "Wide networks before and after training"),
    Experiment("landscapes", "book, Figure 12.2", "Loss landscapes through three minima"),
    Experiment("spurious-valley", "book, Exercise 12.8", "A spurious valley, and the way out of it"),
    Experiment("negative-curvature", "book, section 12.3", "Negative curvature against the loss"),
    Experiment("exploding-weights", "book, section 13.3", "Weights explode on the way to a step"),
    Experiment("trade-off", "book, Figure 14.4", "Approximation against complexity"),
    Experiment("shattering", "book, Figures 14.5 and 14.6", "Shattering by intervals and half-planes"),
    Experiment("least-size", "book, Figure 14.7", "Bumps that force a network's size"),
    Experiment("double-descent", "book, Figures 15.3 to 15.5", "Double descent and the size of the weights"),
    Experiment("double-descent-bound", "book, Figure 15.6", "A bound on the risk that descends twice"),
    Experiment("bayes-cases", "book, section 16.2", "Where adversarial examples can lie"),
    Experiment("adversarial-examples", "book, Figure 16.2", "Two kinds of adversarial example"),
)
