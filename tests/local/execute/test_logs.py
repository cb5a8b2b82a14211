import asyncio
import random
import re
import time

import pytest

from pykueue.local.execute.logs import Log


async def text(log, **options):
    return b"".join([piece async for piece in log.read(**options)])


async def test_streams_do_not_mix_within_a_line(tmp_path):
    log = Log(tmp_path)
    for stream, data in ((1, b"ou"), (2, b"err\n"), (1, b"t\nlast")):
        log.write(stream, data)
    assert await text(log) == b"err\nout\n"
    log.close()
    assert await text(log) == b"err\nout\nlast"


@pytest.mark.parametrize("seed", range(30))
async def test_tail_and_timestamps_count_lines_however_they_arrived(tmp_path, seed):
    dice, log = random.Random(seed), Log(tmp_path)
    whole = b"\n".join(b"x" * dice.choice((0, 1, 5, 40_000)) for _ in range(8))
    cuts = sorted(dice.randint(0, len(whole)) for _ in range(9))
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        log.write(1, whole[start:end])
    log.close()
    lines = whole.splitlines(keepends=True)
    for count in range(11):
        assert await text(log, tail=count) == b"".join(lines[max(len(lines) - count, 0) :])
    assert re.subn(rb"(?m)^[-\d]+T[:\d]+\.\d{9}Z ", b"", await text(log, timestamps=True)) == (whole, len(lines))


async def test_a_follower_gets_what_is_new_until_the_end(tmp_path):
    log = Log(tmp_path, file_bytes=1)
    log.write(1, b"old\n")
    following = asyncio.create_task(text(log, follow=True, since=time.time() + 1e-6))
    for line in (b"one\n", b"two\n", b"three\n"):
        await asyncio.sleep(0.001)
        log.write(1, line)
    log.close()
    assert await following == b"one\ntwo\nthree\n"


async def test_only_the_last_two_files_are_kept(tmp_path):
    log = Log(tmp_path, file_bytes=100)
    for number in range(1000):
        log.write(1, b"%d\n" % number)
    log.close()
    assert (await text(log)).endswith(b"998\n999\n")
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 250
