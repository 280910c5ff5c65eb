"""A matrix as JUnit XML, one test for each cell."""

import re
from xml.etree import ElementTree

from bisect_service.domain.results import (
    MatrixResult,
)
from bisect_service.report.emulator import emulator_remarks
from bisect_service.report.ranges import describe, versions_of

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def xml_text(text: str) -> str:
    return _NOT_XML.sub("", text)


def as_junit(result: MatrixResult) -> bytes:
    """The XML. A cell that is not good is a failure, or an error if a fault or the emulator is the cause."""
    title = xml_text(result.title or "tfbisect")
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name=title, tests=str(len(result.cells)))
    if result.emulator:
        properties = ElementTree.SubElement(suite, "properties")
        ElementTree.SubElement(properties, "property", name="emulator", value=result.emulator)
    for cell in result.cells:
        case = ElementTree.SubElement(suite, "testcase", classname=title, name=versions_of(cell))
        if cell.seconds:
            case.set("time", f"{cell.seconds:.3f}")
        if cell.verdict != "good":
            message = xml_text(describe(cell))
            kind = "emulator" if cell.unserved else cell.verdict or "fault"
            tag = "error" if kind in ("emulator", "fault") else "failure"
            ElementTree.SubElement(case, tag, type=kind, message=message).text = message
    for remark in emulator_remarks(result):
        ElementTree.SubElement(suite, "system-out").text = remark
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("errors", str(len(suite.findall("testcase/error"))))
    ElementTree.indent(suites)
    document: bytes = ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)
    return document
