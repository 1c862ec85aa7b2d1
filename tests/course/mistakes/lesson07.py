"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "feed_forward": [
        (
            "return self.contract(F.relu(self.expand(x)))",
            "import numpy; return self.contract(numpy.maximum(self.expand(x), 0))",
            "do not work on tensors",
        ),
        ("F.relu(self.expand(x))", "self.expand(x)", None),
        ("nn.Linear(hidden, width)", "nn.Linear(width, hidden)", "contract.weight has shape"),
        ("F.relu(self.expand(x))", "F.relu(self.expand(x).data)", "✗ the gradients"),
    ],
    "back_through_norm": [
        ("-0.5 * r**3", "0.5 * r**3", None),
        (" / c.shape[-1]", "", "divided by D"),
        ("dc.mean(axis=-1,", "dc.mean(axis=0,", None),
        ("return dvar, dc, dx", "return dvar, None, None", "dc is not written yet"),
    ],
    "layer_norm": [
        (
            "x.mean(axis=-1, keepdims=True)  # (1)\n        var = (c * c).mean(axis=-1,",
            "x.mean(axis=1, keepdims=True)\n        var = (c * c).mean(axis=1,",
            None,
        ),
        ("np.sqrt(var + eps)", "(np.sqrt(var) + eps)", "inside the square root"),
        ("(c * c).mean(axis=-1,", "x.var(ddof=1, axis=-1,", "not D - 1"),
        ("dy.reshape(-1, D).sum(axis=0)", "dy.sum(axis=0)", "✗ dbias"),
        ("(dy * x_hat).reshape", "dy.reshape", "✗ dgain"),
        ("dx_hat - shift - stretch", "dx_hat - shift", "✗ dx"),
        ("shift = dx_hat.mean", "shift = self.gain * dy.mean", "✗ dx"),
    ],
    "dropout": [
        ("x * keep", "x * (keep > 0)", "scaled up"),
        ("dy * self.keep", "dy * (self.keep > 0)", "(factor)"),
        ("dy * self.keep", "dy", "✗ dx"),
        ("return dy * self.keep", "dy *= self.keep; return dy", "changes-input"),
    ],
    "residual": [
        ("F.dropout(sublayer(x), self.dropout, self.training)", "self.dropout(x)", None),
        ("self.norm(x + F.dropout(", "x + self.norm(F.dropout(", "around the whole sum"),
        ("return x + F", "return self.norm(x) + F", "not its normalised copy"),
        ("sublayer(x), self.dropout, self.training", "sublayer(x), self.dropout", "after eval()"),
        ("x + F.dropout(sublayer(x)", "F.dropout(x + sublayer(x)", "before x is added"),
        ("return x + F", "return x.data + F", "✗ the gradients"),
    ],
    "rms_norm": [
        ("dx_hat - stretch", "dx_hat - dx_hat.mean(axis=-1, keepdims=True) - stretch", "✗ dx"),
        ("(dy * self.x_hat).sum", "dy.sum", "✗ dgain"),
    ],
}
