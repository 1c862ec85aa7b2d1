"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "lora": [
        ("scale * (self.rows @ down.T)", "self.rows @ down.T", "scale is missing"),
        ("+ self.h @ up.T", "+ scale * self.h @ up.T", "scale is used twice"),
        ("self.rows @ weight.T + ", "", "x @ weight.T is missing"),
        ("y = y + bias", "pass", "must still be added"),
        ("if bias is not None:", "if True:", "✗ no bias, and more axes"),
        ("dup = dy.T @ self.h", "dup = self.scale * dy.T @ self.h", "✗ dup"),
        ("dup = dy.T @ self.h", "dup = self.h.T @ dy", None),
        ("self.scale * dh.T", "dh.T", "✗ ddown"),
        ("dy @ self.weight + ", "", "must still pass through it"),
        (" + self.scale * dh @ self.down", "", "adapter used x too"),
        ("self.weight + self.scale", "self.weight - self.scale", None),
        ("dx.reshape(self.x_shape)", "dx", "✗ no bias, and more axes"),
        ("dx.reshape(self.x_shape), ddown, dup", "None, None, dup", "ddown is not written yet"),
        ("ddown, dup\n", "ddown, dup, dy.T @ self.rows\n", "return dx, ddown, dup"),
        ("weight.T + self.h @ up.T", "(weight + scale * up @ down).T", "forward holds"),
        ("dh.T @ self.rows", "self.up.T @ (dy.T @ self.rows)", "backward holds"),
    ],
    "adapter_cost": [
        ("rank * (rows + columns)", "rank * columns", "down alone"),
        ("rank * (rows + columns)", "rows * columns", "never stored"),
        ("4 * frozen_count + ", "", "must be in memory too"),
        ("4 * frozen_count", "16 * frozen_count", "no gradient and no averages"),
        ("16 * trained", "4 * trained", "a gradient and two averages"),
        ("16 * trained", "12 * trained", "needs four"),
    ],
    "merge_adapter": [
        ("scale * up @ down", "up @ down", "scale is missing"),
        ("weight + scale", "scale", "only the change"),
        ("up @ down", "down @ up", None),
        (
            "return weight + scale * up @ down",
            "weight += scale * up @ down\n    return weight",
            "writes into",
        ),
    ],
    "vector_adapter": [
        ("(dy * self.z).sum(axis=0)", "(dy * self.z).sum(axis=1)", None),
        ("(dy * self.v) @ self.up", "dy @ self.up", "✗ dc"),
        ("(dscaled * self.c)", "dscaled", "✗ dx"),
        ("dy @ self.weight + ", "", "✗ dx"),
    ],
}
