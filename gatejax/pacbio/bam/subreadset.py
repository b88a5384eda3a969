"""Reads a SubreadSet XML: the BAM files that it names, and the filters that choose among their records."""

import operator
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pysam

from gatejax.errors import GatejaxError
from gatejax.io.bam import tag_of
from gatejax.pacbio.bam.headers import MOVIE_NAME
from gatejax.pacbio.bam.records import SUBREAD_NAME, movie_name, zmw_name, zmw_number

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


def _names(record: pysam.AlignedSegment) -> set[str | None]:
    """Returns the names that choose a record: its own, its ZMW's and its movie's, as in pbcore."""
    name = record.query_name or ""
    return {name, zmw_name(name), movie_name(name)}


def _name(text: str) -> str:
    """Parses an item of a `qname` filter. Anything else, such as the name of a file that is gone, is a ValueError."""
    if not (movie_name(text) or MOVIE_NAME.fullmatch(text)):
        raise ValueError(f"{text} is neither a read's name nor a file that is there")
    return text if SUBREAD_NAME.fullmatch(text) else zmw_name(text)


def _movie(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text):
        raise ValueError(f"{text} is neither a movie's name nor a file that is there")
    return text


# For each property: how to read it from a record, and how to read a value of it from the XML.
_PROPERTIES: dict[str, tuple[Callable[[pysam.AlignedSegment], Any], Callable[[str], Any]]] = {
    "zm": (lambda record: zmw_number(record.query_name or ""), int),
    "movie": (lambda record: movie_name(record.query_name or ""), _movie),
    "qname": (_names, _name),
    "length": (lambda record: record.query_length, float),
    "qs": (lambda record: tag_of(record, "qs", int), int),
    "qe": (lambda record: tag_of(record, "qe", int), int),
    "rq": (lambda record: tag_of(record, "rq", float), lambda text: float(np.float32(text))),
    "bq": (lambda record: tag_of(record, "bq", int), int),
    "bc": (_barcodes, int),
    "bcf": (lambda record: _barcodes(record)[0], int),
    "bcr": (lambda record: _barcodes(record)[-1], int),
}
_ALIASES = {
    "zmw": "zm", "qname_file": "qname", "querylength": "length", "qstart": "qs", "qend": "qe", "bcq": "bq",
    "barcode": "bc",
}  # fmt: skip
_LIST_ITEM = re.compile(r"[^\s,\[\](){}'\"]+")


def keep_all(_: pysam.AlignedSegment) -> bool:
    """Accepts any record, as a file that no SubreadSet filters does."""
    return True


class _Filters:
    """Accepts a record that meets all the conditions of any filter. Another process reads them again from the XML."""

    def __init__(self, path: Path, filters: list[list[Keep]]) -> None:
        self._path, self._filters = path, filters

    def __call__(self, record: pysam.AlignedSegment) -> bool:
        return any(all(holds(record) for holds in conditions) for conditions in self._filters)

    def __reduce__(self) -> tuple[Callable[[Path], Keep], tuple[Path]]:
        return _filters_of, (self._path,)


def _filters_of(path: Path) -> Keep:
    return read_subreadset(path)[1]


def read_subreadset(path: Path) -> tuple[list[Path], Keep]:
    """Returns a SubreadSet's BAM files, and a function that says whether a record passes its filters.

    Scraps and other companions, which are nested in a BAM's entry, are left out.
    """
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
        [_condition(path, element.attrib) for element in group.iterfind("{*}Properties/{*}Property")]
        for group in root.iterfind("{*}Filters/{*}Filter")
    ]
    filters = [conditions for conditions in filters if conditions]
    return bams, _Filters(path, filters) if filters else keep_all


def _located(xml: Path, name: str) -> Path:
    """Returns the path that a name or a file URL means. A relative one (file://./a.bam) starts at the XML's folder."""
    url = re.match(r"file:(//localhost(?=/)|//)?", name)
    return xml.parent / (unquote(name[url.end() :]) if url else name)


def _resource(xml: Path, name: str) -> Path:
    if not os.path.exists(bam := _located(xml, name)):
        raise GatejaxError(f"{xml}: names {name}, but there is no {bam}; put it there, or give the BAM itself")
    return bam


def _items(xml: Path, text: str) -> list[str]:
    """Returns the items of a filter's value: one, a list in any brackets, or those in the file that it names."""
    if os.path.isfile(file := _located(xml, text)):
        return _LIST_ITEM.findall(file.read_text("utf-8-sig"))
    if not text.strip():
        raise ValueError("it has no value")
    return _LIST_ITEM.findall(re.sub(r"^set(?=\()", "", text))


def _condition(xml: Path, attributes: dict[str, str]) -> Keep:
    """Returns the test that one property of a filter makes of a record.

    A filter that is not understood is refused, or reads would be made that the dataset leaves out.
    """
    name, sign, text = (attributes.get(key, "") for key in ("Name", "Operator", "Value"))
    try:
        if "Modulo" in attributes:
            raise KeyError("Modulo")
        (read, parse), compare = _PROPERTIES[_ALIASES.get(name.lower(), name.lower())], _OPERATORS[sign]
        return _comparison(read, compare, [parse(item) for item in _items(xml, text)])
    except (KeyError, ValueError, OSError) as error:
        cause = "" if isinstance(error, KeyError) else f" ({error})"
        raise GatejaxError(
            f"{xml}: gatejax cannot apply its filter {name} {sign} {text[:100]}{cause}; "
            "make a BAM of the dataset (dataset consolidate, or pbmerge), and give that"
        ) from error


def _comparison(read: Callable[[pysam.AlignedSegment], Any], compare: Callable[[Any, Any], bool], values: list) -> Keep:
    """Returns the test that compares a record's property with a number, or looks for it in a list."""
    if read is _barcodes:
        if not values or len(values) % 2:
            raise ValueError("barcodes come in pairs")
        values = list(zip(values[::2], values[1::2], strict=True))
        if compare is operator.ne:  # As in pbcore, each barcode of the pair must differ.
            return lambda record: all(all(map(operator.ne, _barcodes(record), pair)) for pair in values)
    listed, wanted = set(values), compare is operator.eq
    if compare not in (operator.eq, operator.ne):
        if len(values) != 1 or read is _names:
            raise ValueError("it needs one number")
        return lambda record: (value := read(record)) is not None and compare(value, values[0])
    if read is _names:
        return lambda record: listed.isdisjoint(_names(record)) != wanted
    return lambda record: (read(record) in listed) == wanted
