"""For each exercise: (text of the solution, what a student writes instead, what the check says)."""

RESIDUAL = "self.around_cross = nn.Residual(config.width, config.dropout, config.norm)"

MISTAKES = {
    "encoder_layer": [
        ("(h, h, mask)", "(h, mask)", None),
        ("(h, h, mask)", "(h, h)", None),
        ("(h, h, mask)", "(x, x, mask)", None),
        ("(h, h, mask)", "(h, x, mask)", None),
        ("(h, h, mask)", "(h, h.data, mask)", "gradient of x is not"),
        ("return self.around_feed_forward(", "return self.around_self(", None),
        ("x = self.around_self(", "self.around_self(", "result is lost"),
        ("(x, self.feed_forward)", "(x, self.feed_forward(x))", None),
    ],
    "decoder_layer": [
        ("(*self_shape)", "(self_shape)", None),
        ("(h, memory, memory_mask)", "(h, memory, mask)", None),
        (RESIDUAL, "self.around_cross = self.around_self", "its own weights"),
        (RESIDUAL, "self.around_cross = nn.Residual(config.width)", None),
        (RESIDUAL, RESIDUAL.replace("config.dropout", "0.0"), None),
        ("self.cross_attention =", "self.cross =", "self.cross_attention must be"),
        ("(*cross_shape)", "(*self_shape)", None),
        ("(h, memory, memory_mask)", "(h, h, mask)", "memory is never read"),
        ("(h, memory, memory_mask)", "(memory, h, memory_mask)", None),
        ("(h, memory, memory_mask)", "(h, memory)", "can see the padding"),
        ("(h, memory, memory_mask)", "(h, memory.data, memory_mask)", "gradient of memory"),
        ("(h, memory, memory_mask)", "(x, memory, memory_mask)", None),
        ("(h, h, mask)", "(h, h)", "can see the future"),
        ("h: self.cross_attention(", "h: self.self_attention(", None),
    ],
    "tied_gradient": [
        (
            "return from_scoring, from_lookup,",
            "return from_scoring, None,",
            "from_lookup is not written yet",
        ),
        ("return from_scoring,", "return from_scoring.T,", None),
        ("np.add.at(from_lookup, ids, dh)", "from_lookup[ids] += dh", "repeated id"),
        ("from_scoring + from_lookup", "(from_scoring + from_lookup) / 2", None),
    ],
    "transformer_logits": [
        ("read.shape[1]", "len(read)", None),
        (
            "layer(memory, padding)",
            "model.encoder(memory, padding)",
            "`model.encoder` is of type list",
        ),
        ("memory, causal, padding)", "memory, None, padding)", "needs the causal mask"),
        ("memory, causal, padding)", "memory, causal)", "decoder needs the padding mask"),
        ("layer(memory, padding)", "layer(memory)", "encoder needs the padding mask"),
        ("layer(memory, padding)", "layer(model.embed(source), padding)", "the one before"),
        ("F.linear(x, model.embedding.weight)", "x", "Score them"),
        ("model.embedding.weight)", "model.embedding.weight.data)", "gradient of the table"),
        ("F.linear(x, model.embedding.weight)", "model(source, read)", "hands the work"),
    ],
    "tied_feed_forward": [
        ("dh * (self.h > 0)", "dh", "✗ dx"),
        ("self.h.T @ dy + da.T @ self.x", "self.h.T @ dy", "✗ dweight"),
    ],
}
