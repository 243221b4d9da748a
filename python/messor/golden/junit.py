"""Results as JUnit XML."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from messor.display import printable
from messor.golden.suite import Result


def write_junit(path: str, results: Sequence[Result]) -> None:
    failed = sum(bool(result.failures) for result in results)
    root = Element("testsuites")
    suite = SubElement(
        root, "testsuite", name="goldens", tests=str(len(results)), failures=str(failed), errors="0"
    )
    for result in results:
        measures = result.measures
        seconds = measures and measures.seconds
        case = SubElement(
            suite, "testcase", classname="goldens", name=printable(result.name), time=f"{seconds or 0:.3f}"
        )
        if measures:
            properties = SubElement(case, "properties")
            for name in ("calls", "tokens", "cost_usd"):
                if (value := getattr(measures, name)) is not None:
                    SubElement(properties, "property", name=name, value=str(value))
        if result.failures:
            failure = SubElement(case, "failure", message=result.failures[0].partition("\n")[0])
            failure.text = "\n".join(result.failures)
    indent(root)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
