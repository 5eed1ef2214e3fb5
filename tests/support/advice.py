"""Runs the commands that a message prints under "To go on:"."""

import shlex


def ways(message):
    """Each condition, with the words of its commands after the program's name."""
    assert "To go on:\n" in message, message
    found = {}
    for line in message.split("To go on:\n")[1].splitlines():
        if line.startswith("    keywheel "):
            found[next(reversed(found))].append(shlex.split(line)[1:])
        else:
            found[line.strip().removesuffix(":")] = []
    return found


def commands(message, condition):
    """Those of the one way whose condition contains this text."""
    matches = [words for text, words in ways(message).items() if condition in text]
    assert len(matches) == 1, message
    return matches[0]


def follow(keywheel, message, condition, address=None):
    """Runs that way's commands, which must succeed, and returns all that they print."""
    return "".join(
        keywheel(*(address if word == "ADDRESS" else word for word in words))
        for words in commands(message, condition)
    )
