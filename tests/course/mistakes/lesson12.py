"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "linear_cost": [
        ("2 * rows", "rows", "a multiplication and an addition"),
        ("4 * numbers", "numbers", None),
        (" + rows * width_out", "", "output must be written"),
    ],
    "bias_relu_dropout": [
        ("(z > 0)", "(x > 0)", "sign of x + bias"),
        ("dx = dy * self.gate", "dx = dy * (self.gate > 0)", "✗ dx"),
        ("dx.sum(axis=0)", "dy.sum(axis=0)", "✗ dbias"),
        ("z = x + bias", "z = self.z = x + bias", "It saves self.z and self.gate"),
    ],
    "one_thread": [
        ("i % width", "i", None),
        ("if i < n:", "if i < n - 1:", "writes nothing"),
        ("if i < n:", "if i <= n:", "has no entry"),
        ("i % width", "i // width % width", "belongs to a column"),
        ("y[i] = max", "return max", "writes nothing"),
    ],
    "warp_rounds": [
        ("apart //= 2", "apart /= 2", None),
        ("x = x + x[", "x += x[", "last round again"),
        ("apart > 0", "apart > 1", "one for each round"),
    ],
    "combine_shards": [
        ("count * g for", "gradients * tokens for", None),
        ("count * g for", "g.__imul__(count) for", "Make new arrays"),
        ("count * g", "sum(tokens) / len(tokens) * g", "every shard one vote"),
        ("/ sum(tokens)", "/ len(tokens)", None),
    ],
}
