"""A campaign as CSV, JSON or JUnit. Users' text stays text in each."""

import csv
import io
import json
import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from qualification.reports.wording import claim, detail, headline
from twinloop_io.tables import inert_cell

Status = dict[str, Any]
_COLUMNS = (
    *("campaign", "number", "seed", "success", "score", "outcome", "judged_success", "cause"),
    *("fault", "message", "judge_objection", "recoveries", "completion_s", "peak_force_n"),
    *("material", "start", "specimen", "evidence", "imported", "operator", "note"),
    *("started", "ended", "injected_fault", "plant"),
)
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_json(status: Status) -> bytes:
    return json.dumps(status, indent=1, allow_nan=False).encode() + b"\n"


def as_csv(status: Status) -> bytes:
    """`success` is empty for an attempt that does not count, and so is whatever is not recorded."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for trial in status["trials"]:
        row = trial | trial["slices"] | {"campaign": status["name"], "imported": status["imported"]}
        row["success"] = {"success": True, "failure": False}.get(trial["score"])
        ended = not status["imported"] and trial["outcome"] not in ("aborted", "refused")
        row["recoveries"] = len(trial["recoveries"]) if ended else None
        row["judged_success"] = trial["judged_success"] if trial["judged"] else None
        row["injected_fault"] = None if status["imported"] else status["injected_fault"]
        row["plant"] = status["plant"]
        writer.writerow(_cell(row.get(column)) for column in _COLUMNS)
    # Without the mark, Excel reads UTF-8 as its own code page.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def as_junit(status: Status) -> bytes:
    """The first case is the verdict; the others are the attempts."""
    root = ElementTree.Element("testsuites")
    suite = _element(root, "testsuite", name=status["name"], timestamp=status["frozen_at"][:19])
    properties = _element(suite, "properties")
    known = () if status["imported"] else ("pack_hash", "profile_fingerprint", "injected_fault")
    for key in ("verdict", "evidence", "imported", *known, *["plant"] * bool(status["plant"])):
        _element(properties, "property", name=key, value=status[key])
    for reason in status["lapsed"]:
        _element(properties, "property", name="lapsed", value=reason)
    group = f"{status['skill']}.{status['name']}"
    case = _element(suite, "testcase", classname=group, name="verdict")
    if status["verdict"] != "qualified":
        why = f"{headline(status)}. {claim(status)} Reason: {'; '.join(status['reasons'])}."
        _element(case, "failure", type=status["verdict"], message=why)
    for trial in status["trials"]:
        seed = "" if trial["seed"] is None else f" seed {trial['seed']}"
        case = _element(suite, "testcase", classname=group, name=f"attempt {trial['number']}{seed}")
        if trial["completion_s"] is not None:
            case.set("time", str(trial["completion_s"]))
        if trial["score"] == "failure":
            _element(case, "failure", type=trial["cause"], message=detail(trial))
        elif trial["score"] != "success":
            _element(case, "skipped", message=f"{trial['score']}: {detail(trial)}")
    for key, tag in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(key, str(len(suite.findall(tag))))
    suite.set("errors", "0")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


EXPORTS: dict[str, Callable[[Status], bytes]] = {".csv": as_csv, ".json": as_json, ".xml": as_junit}


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return inert_cell(value.replace("\0", "")) if isinstance(value, str) else value


def _element(parent: ElementTree.Element, tag: str, **values: object) -> ElementTree.Element:
    texts = {key: _NOT_XML.sub("\ufffd", str(value)) for key, value in values.items()}
    return ElementTree.SubElement(parent, tag, texts)
