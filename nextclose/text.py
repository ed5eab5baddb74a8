"""Users' text, made safe to show."""


def printable(text: str) -> str:
    """With control characters spelt out, so that a name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
