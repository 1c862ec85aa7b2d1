MISTAKES = {
    "blend": [
        ("weights @ words", "words.mean(axis=0)", "Use the weights"),
        ("weights @ words", "weights[:, None] * words", None),
        ("return weights @ words", "weights @ words", "`return` missing"),
    ],
}
