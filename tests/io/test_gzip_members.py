import gzip
import io

import pytest

from gatejax.io import gzip_members


def zipped(lines, threads):
    with gzip_members.open_gzip(file := io.BytesIO(), threads) as out:
        out.writelines(lines)
    return file.getvalue()


@pytest.mark.parametrize("count", [0, 1000])
def test_any_number_of_threads_write_the_same_whole_file(monkeypatch, count):
    monkeypatch.setattr(gzip_members, "_MEMBER_BYTES", 100)
    lines = [b"%d\n" % number for number in range(count)]
    assert zipped(lines, 1) == zipped(lines, 3) != b""
    assert gzip.decompress(zipped(lines, 3)) == b"".join(lines)
