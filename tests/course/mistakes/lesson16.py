"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "guessing_losses": [
        ("np.log(V)", "np.log2(V)", "natural logarithm"),
        ("wanted[wanted != PAD]", "wanted", "Leave the padding out"),
        ("counts / counts.sum()", "np.append(counts, 0) / counts.sum()", "a fraction that is 0"),
        ("-(fractions", "(fractions", None),
    ],
    "rerun_difference": [
        ("run().copy()", "run()", "Keep a copy"),
        ("np.abs(run() - first)", "(run() - first)", "✗ two results"),
        ("run() - first", "first - first", "Call `run` twice"),
        (".max()", ".mean()", None),
    ],
    "overfit": [
        (" or not np.isfinite(losses[-1])", "", "✗ a loss that is not finite"),
        ("not np.isfinite(", "np.isnan(", "✗ a loss that is not finite"),
        ("range(limit)", "range(limit + 1)", "✗ it never does"),
        ("losses[-1] < goal", "step() < goal", "✗ it reaches the goal"),
        ("return losses", "return losses[:-1]", "Keep the last loss"),
    ],
    "influence": [
        ("read.copy()", "read", "Change a copy"),
        ("read.copy()", "other if j else read.copy()", "one token at a time"),
        ("changes[:, j]", "changes[j]", "has a column"),
        ("(read[j] + 1) % V", "read[j] + 1", "Use `% V`"),
        ("return changes", "return np.tril(changes)", "✗ a model that leaks"),
    ],
    "stuck_parameters": [
        ("weight.grad.any()", "weight.grad.all()", "can learn"),
        ("weight.grad.any()", "weight.grad.sum()", "can learn"),
        ("not weight.grad.any()", "np.allclose(weight.grad, 0)", "can learn"),
        ("weight.grad is None or ", "", "✗ no gradient"),
        ("np.isfinite(weight.grad).all()", "np.isfinite(weight.grad).any()", "is stuck"),
    ],
    "padding_difference": [
        ("[source, padding]", "[padding, source]", "after the end"),
        ("np.full((len(source), extra), PAD)", "np.zeros((len(source), extra))", "whole numbers"),
        (".max()", ".mean()", None),
    ],
}
