"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "adam": [
        ('state.get("mean", 0)', 'state["mean"]', "empty at first"),
        ("grad**2", "grad", None),
        ('state["square"] = beta2', 'state["mean"] = state["square"] = beta2', "one array"),
        ('state.get("mean", 0)', "0", "forgets the first step"),
        ("(1 - beta1) * grad", "grad", "share is 1 - beta"),
        ('mean = state["mean"] /', 'mean = state["mean"] = state["mean"] /', "before its corr"),
        (" / (1 - beta1**self.steps)", "", "mean needs its correction"),
        (" / (1 - beta2**self.steps)", "", "square needs its correction"),
        ("beta2**self.steps", "beta2", None),
        ("square**0.5 + self.eps", "square + self.eps", None),
        ("(square**0.5 + self.eps)", "(square + self.eps) ** 0.5", "after the square root"),
        ("square**0.5 + self.eps", "square**0.5", "0 / 0"),
        ("return weight - ", "return weight + ", None),
        ("return weight - ", "weight -= 1\n        return weight - ", "changes weight"),
    ],
    "warmup_rate": [
        ("min(", "max(", None),
        (" ** 0.5", "", None),
        ("peak * min", "min", None),
    ],
    "smoothed_loss": [
        ("wanted[np.arange(N), targets]", "wanted[:, targets]", "whole columns"),
        ("+= 1 - smoothing", "= 1 - smoothing", "even share too"),
        ("-(wanted * log_p).sum()", "(wanted * log_p).sum()", None),
        ("-(wanted * log_p).sum()", "-(wanted * log_p).sum() / N", None),
        ("np.exp(log_p) - wanted", "log_p - wanted", None),
    ],
    "greedy_decode": [
        ("model(source, np", "model.decode(source, np", None),
        ("logits[0, -1]", "logits[0, 0]", "last position"),
        ("np.array([written])", "np.array(written)", "batch of one"),
        ("np.array([written])", "np.array([written[-1:]])", "should read"),
        ("return written[1:]", "return written", "Leave START out"),
        ("token == END", "False", "does not stop"),
        ("range(limit)", "range(limit - 1)", "With a limit of"),
        ("return written[1:]", "return written[1:limit]", "It is not END"),
    ],
    "clip_gradients": [
        ("max(length, max_norm)", "length", "left alone"),
        ("max(length, max_norm)", "max(np.linalg.norm(g), max_norm)", "not each alone"),
        ("g * (max_norm / max(length, max_norm))", "np.clip(g, -max_norm, max_norm)", "turns"),
    ],
}
