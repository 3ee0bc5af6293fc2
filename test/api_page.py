"""The examples in docs/api.md."""

import re

from twinloop_io.packages import ROOT

PAGE = (ROOT / "docs/api.md").read_text()


def run_examples(*, live):
    """Those that need a running cell, or the others. Returns what they define."""
    names = {"__name__": __name__}
    exec("import twinloop", names)
    for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        if ("twinloop.connect" in code) == live:
            exec(code, names)
    return names
