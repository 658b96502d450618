"""Damaged copies of valid files, for the property tests of parsers."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

_SPLINTERS = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r()[]{}:-#0\0\xff"),
    *b"None null true nan 1e999 -1 0.5 () [] {} 99999999999999999999999 \xef\xbb\xbf".split(),
]


def seeded(examples):
    """The same few examples on every run. COMM_OPS_FUZZ=N tries N new ones instead."""
    fuzz = int(os.environ.get("COMM_OPS_FUZZ", 0))
    return settings(
        max_examples=fuzz or examples,
        derandomize=not fuzz,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def mutations_of(draw, *samples):
    """One of the samples, with a few spans cut out, replaced or copied in."""
    content = draw(st.sampled_from(samples))
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.choice((1, 1, 2, 4))):
        start, source = (random.randrange(len(content) + 1) for _ in range(2))
        patches = (b"", random.choice(_SPLINTERS), random.randbytes(2), content[source:][:12])
        stop = start + random.choice((0, 1, 1, 3, 12))
        content = content[:start] + random.choice(patches) + content[stop:]
    return content
