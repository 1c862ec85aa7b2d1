"""Text for a stream that lacks some characters, as a file or a pipe on Windows does."""

import sys

SPELLINGS = {
    **{"✓": "ok", "✗": "FAILED", "√": "sqrt ", "±": "+/-", "×": "x", "·": "*", "−": "-"},
    **{"²": "^2", "₀": "0", "₁": "1", "₂": "2", "π": "pi", "ω": "omega", "λ": "lambda"},
}


def printable(text: str) -> str:
    """`text`, with whatever standard output cannot encode spelled out, or else escaped."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for sign, spelling in SPELLINGS.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, spelling)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str) -> None:
    print(printable(text), flush=True)
