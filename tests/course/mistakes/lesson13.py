"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "layer_costs": [
        ("4 * S * D**2 + ", "", "Count the projections"),
        ("2 * S**2 * D", "S**2 * D", "two products"),
        ("2 * m * S", "m * S", "gates need products"),
        ("[S, 1, 1]", "[S, S, 1]", "no token waits"),
        ("np.ceil", "np.floor", "Round up"),
        ("(m // 2)", "m", "in the middle"),
        ("return work, steps, path", "return work, None, None", "steps is not written yet"),
    ],
    "gated_memory": [
        ("self.z[t + 1] * dh[t + 1]", "0", "also used by the next token"),
        ("self.z[t + 1]", "self.z[t]", "that of token t + 1"),
        ("reversed(range(len(dy) - 1))", "range(len(dy) - 1)", "one hop only"),
        ("(self.before - self.n)", "self.before", "✗ dz"),
        ("dh * (self.before - self.n)", "None", "dz is not written yet"),
    ],
    "turn_pairs": [
        ("np.sin(angles)", "-np.sin(angles)", "wrong way"),
        ("np.arange(len(x))", "np.arange(1, len(x) + 1)", None),
        ("np.empty(x.shape)", "x", "✗ one pair"),
        ("return y", "return np.hstack([y[:, 0::2], y[:, 1::2]])", "side by side"),
    ],
    "gap_and_noise": [
        ("a.mean() - b.mean()", "abs(a.mean() - b.mean())", None),
        ("(ddof=1) / len(a) + b.var(ddof=1)", "() / len(a) + b.var()", "n - 1"),
        ("len(b)", "len(a)", None),
        ("len(a) + b", "len(a)) + np.sqrt(b", "root last"),
    ],
    "additive_scores": [
        ("* self.g).sum(", "* self.g).mean(", "✗ du"),
        (" * self.u * ", " * ", "✗ dq"),
        ("da.sum(axis=0)", "-da.sum(axis=0)", "✗ dk"),
    ],
}
