"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "shift_targets": [
        ("target[:, :-1], target[:, 1:]", "target[:, 1:], target[:, :-1]", None),
        ("target[:, 1:]", "target[:, :-1]", "copy its own input"),
        ("wanted != PAD", "inputs != PAD", "not in what is read"),
    ],
    "make_masks": [
        ("[:, None, :]", "[:, :, None]", None),
        ("source != PAD", "source == PAD", None),
        (" <= ", " < ", "its own position"),
        (" <= ", " >= ", None),
        ("return padding, causal", "return padding, np.tri(T)", "True and False"),
    ],
    "split_heads": [
        ("(B, T, heads, -1).swapaxes(1, 2)", "(B, heads, T, -1)", "mixes the tokens"),
        ("dy.swapaxes(1, 2)", "dy", "Swap the axes back"),
    ],
    "multi_head_attention": [
        (", bias=False", "", "key.bias, which it should not have"),
        ("self.output = ", "self.out = ", "no parameter output.weight"),
        ("(B, -1, H, K).swapaxes(1, 2)", "(B, H, -1, K)", "The split mixes"),
        ("answers.swapaxes(1, 2)", "answers", "The merge mixes"),
        ("self.key(context), self.value(context)", "self.key(x), self.value(x)", "the context"),
        ("(q, k, v, mask)", "(q, k, v)", None),
        ("inner = heads * self.head_width", "inner = width", "✗ a head width"),
        ("(q, k, v, mask)", "(q, k.data, v, mask)", "✗ the gradients"),
    ],
    "share_keys": [
        ("-1, self.copies, S, K).sum(axis=2)", "self.copies, -1, S, K).sum(axis=1)", "neighbours"),
        (".sum(", ".mean(", None),
    ],
}
