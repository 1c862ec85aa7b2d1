"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

MISTAKES = {
    "rms_norm_op": [
        ("(x * x).mean(axis=-1,", "x.var(axis=-1,", "np.var and np.std subtract the mean"),
        ("(x * x).mean(", "(x * x).sum(", "not their sum"),
        ("+ eps)", "+ 1e-6)", "Use the eps that is passed in"),
        ("return gain * self.x_hat", "return self.x_hat", "gain is missing"),
        (".reshape(-1, D).sum(axis=0)", ".sum(axis=0)", "✗ dgain"),
        ("(dx_hat - stretch)", "(dx_hat - dx_hat.mean(-1, keepdims=True) - stretch)", "✗ dx"),
        ("dx_hat - stretch", "dx_hat + stretch", None),
    ],
    "swiglu": [
        ("return a * self.s * b", "return self.s * b", "not σ(a) alone"),
        ("sigmoid(a)\n", "sigmoid(b)\n", "not of b"),
        ("(s + a * s * (1 - s))", "s", "✗ da"),
        ("db = dy * a * s", "db = dy * b * s", None),
        ("return da, db", "return None, db", "da is not written yet"),
    ],
    "repeat_heads": [
        ("np.repeat(x, times, axis=-3)", "np.tile(x, (times, 1, 1))", "must be neighbours"),
        ("times, axis=-3)", "times, axis=1)", "✗ the forward pass"),
        ("by_group.sum(", "by_group.mean(", None),
        ("by_group.sum(axis=-3)", "by_group[..., 0, :, :]", "✗ dx"),
    ],
    "cache_bytes": [
        (
            '2 * config["num_key_value_heads"]',
            '2 * config["num_attention_heads"]',
            "without groups",
        ),
        ('// config["num_attention_heads"]', '// config["num_key_value_heads"]', "width D / H"),
        ("= 2 * ", "= ", "values as well"),
        ("return 4 * ", "return ", "Each takes 4 bytes"),
        ('config["num_hidden_layers"] * ', "", "Each layer"),
    ],
    "our_name": [
        ('"around_feed_forward.norm', '"around_self.norm', "before the feed-forward layer"),
        ("decoder_norm.gain", "decoder_norm.weight", "call their weight gain"),
        ("words[1]", "name[7]", "✗ attention"),
        ("feed_forward.expand", "feed_forward.gate", "✗ the feed-forward layer"),
        ("return outside[name]", "return None", "not a string"),
    ],
    "pair_rows": [
        ("-1, 2, K // 2,", "-1, K // 2, 2,", "Go the other way"),
        ("-1, 2, K // 2,", "1, 2, -1,", "two halves of its own"),
        (".swapaxes(1, 2)", "", "reshape alone moves none"),
    ],
    "shared_keys_attention": [
        ("(w.mT @ dy).sum(axis=1)", "(w.mT @ dy).mean(axis=1)", None),
        ("(ds.mT @ self.q).sum(axis=1)", "(ds.mT @ self.q)[:, 0]", "✗ dk"),
        ("keepdims=True)) * self.scale", "keepdims=True))", "✗ dq"),
    ],
}
