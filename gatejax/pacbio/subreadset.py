"""A SubreadSet XML: the BAM files that it names, and the filters that choose among their records."""

import operator
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import numpy as np
import pysam

from gatejax.errors import GatejaxError
from gatejax.pacbio.records import hole_number, movie_name
from gatejax.streaming.bam import tag_of

Keep: TypeAlias = Callable[[pysam.AlignedSegment], bool]

_OPERATORS = {
    **dict.fromkeys(["==", "=", "eq", "in"], operator.eq),
    **dict.fromkeys(["!=", "ne", "not_in"], operator.ne),
    **dict.fromkeys(["<", "lt"], operator.lt),
    **dict.fromkeys(["<=", "lte"], operator.le),
    **dict.fromkeys([">", "gt"], operator.gt),
    **dict.fromkeys([">=", "gte"], operator.ge),
}


def _barcodes(record: pysam.AlignedSegment) -> tuple[int, ...]:
    return tuple(tag_of(record, "bc", object) or (-1, -1))


# For each property: how to read it from a record, and how to read a value of it from the XML.
_PROPERTIES: dict[str, tuple[Callable[[pysam.AlignedSegment], Any], Callable[[str], Any]]] = {
    "zm": (lambda record: hole_number(record.query_name or ""), int),
    "movie": (lambda record: movie_name(record.query_name or ""), str),
    "qname": (lambda record: record.query_name, str),
    "length": (lambda record: record.query_length, float),
    "qs": (lambda record: tag_of(record, "qs", int), int),
    "qe": (lambda record: tag_of(record, "qe", int), int),
    "rq": (lambda record: tag_of(record, "rq", float), lambda text: float(np.float32(text))),
    "bq": (lambda record: tag_of(record, "bq", int), int),
    "bc": (_barcodes, int),
    "bcf": (lambda record: _barcodes(record)[0], int),
    "bcr": (lambda record: _barcodes(record)[-1], int),
}
_ALIASES = {"zmw": "zm", "querylength": "length", "qstart": "qs", "qend": "qe", "bcq": "bq", "barcode": "bc"}


def read_subreadset(path: Path) -> tuple[list[Path], Keep]:
    """Scraps and other companions, which are nested in a BAM's entry, are left out."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        raise GatejaxError(f"{path}: not a whole XML file ({getattr(error, 'strerror', None) or error})") from error
    if (kind := root.tag.rpartition("}")[2]) != "SubreadSet":
        raise GatejaxError(f"{path}: is XML of a {kind}, not of a SubreadSet; give the subreads' XML, or their BAM")
    entries = root.iterfind("{*}ExternalResources/{*}ExternalResource")
    bams = [_resource(path, entry.get("ResourceId", "")) for entry in entries]
    if not bams:
        raise GatejaxError(f"{path}: names no BAM file")
    filters = [
        [_condition(path, one.attrib) for one in group.iterfind("{*}Properties/{*}Property")]
        for group in root.iterfind("{*}Filters/{*}Filter")
    ]
    filters = [conditions for conditions in filters if conditions]
    return bams, lambda record: not filters or any(all(holds(record) for holds in one) for one in filters)


def _resource(xml: Path, name: str) -> Path:
    """A relative name starts from the XML's folder."""
    try:
        bam = xml.parent / (unquote(urlsplit(name).path) if name.startswith("file:") else name)
    except ValueError as error:
        raise GatejaxError(f"{xml}: names {name}, which is not a valid file URL") from error
    if not os.path.exists(bam):
        raise GatejaxError(f"{xml}: names {name}, but there is no {bam}; put it there, or give the BAM itself")
    return bam


def _condition(xml: Path, attributes: dict[str, str]) -> Keep:
    """A filter that is not understood is refused, or reads would be made that the dataset leaves out."""
    name, sign, text = (attributes.get(key, "") for key in ("Name", "Operator", "Value"))
    try:
        if "Modulo" in attributes:
            raise KeyError("Modulo")
        (read, parse), compare = _PROPERTIES[_ALIASES.get(name.lower(), name.lower())], _OPERATORS[sign]
        values = [parse(item) for item in re.findall(r"[^\s,\[\]()'\"]+", text)]
        if read is _barcodes:
            values = [(first, second) for first, second in zip(values[::2], values[1::2], strict=True)]
        if compare not in (operator.eq, operator.ne):
            (bound,) = values
            return lambda record: (value := read(record)) is not None and compare(value, bound)
    except (KeyError, ValueError) as error:
        raise GatejaxError(
            f"{xml}: gatejax cannot apply its filter {name} {sign} {text}; "
            "make a BAM of the dataset (dataset consolidate, or pbmerge), and give that"
        ) from error
    listed = set(values)
    return lambda record: (read(record) in listed) == (compare is operator.eq)
