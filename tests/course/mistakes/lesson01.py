"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "fare_gradient": [
        ("(2 * errors * km)", "(errors * km)", None),
        ("(2 * errors * km)", "(2 * errors)", None),
        ("w * km + b - paid", "paid - w * km - b", None),
        ("(2 * errors).sum()", "2 * errors", None),
        ("(2 * errors * km).sum()", "None", "dw is not written yet"),
    ],
    "finite_differences": [
        ("/ (2 * h)", "/ h", "2h apart"),
        ("/ (2 * h)", "/ 2 * h", None),
        ("f(x - nudge)) / (2 * h)", "f(x)) / h", "one-sided"),
        ("nudge[index] = h", "x[index] += h", "It changes x"),
        ("np.ndindex(x.shape)", "range(len(x))", "any shape"),
    ],
    "jacobian": [
        ("[of_y0, of_y1])", "[of_y0, of_y1]).T", "a row for each output"),
        ("2 * x[0] * x[1]", "x[0] * x[1]", None),
        ("-x[0]", "x[0]", None),
    ],
    "neighbours": [
        ("x[:-1] * x[1:]", "x * np.roll(x, -1)", "should have shape"),
        ("dx[1:] +=", "dx[1:] =", "Add up both paths"),
        ("dy * self.x[1:]", "dy * self.x[:-1]", "wrong gradient for x"),
    ],
    "shares": [
        ("(dy - (dy * self.y).sum())", "dy * (1 - self.y)", "diagonal"),
        ("(dy - (dy * self.y).sum())", "dy", "wrong gradient for x"),
    ],
}
