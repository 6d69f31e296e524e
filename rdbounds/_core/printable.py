"""Users' text on its way to a terminal."""


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
