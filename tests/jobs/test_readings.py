"""The recorder's bookkeeping: bounded over days, and right about whose memory is whose."""

import os
from types import SimpleNamespace

import pytest

from gpuwhy.jobs.readings.observed_run import steady_rise
from gpuwhy.jobs.record import capture, gpuwatch, libraries, timeline
from gpuwhy.sources.gpu.cards import Memory, Process

GIB = 2**30


def test_a_week_of_readings_keeps_its_length_its_spacing_and_its_one_spike():
    readings = timeline.Timeline()
    for second in range(0, 7 * 86400, 10):
        readings.add(second, 9 if second == 300000 else 1, None)
    rows = readings.rows()
    assert timeline.ROWS // 3 < len(rows) <= timeline.ROWS + 1
    assert max(later[0] - earlier[0] for earlier, later in zip(rows, rows[1:])) < 7 * 86400 / 50
    assert sorted(row[1] for row in rows)[-2:] == [1, 9]


def test_output_without_line_ends_is_bounded():
    kept = capture.Capture()
    for _ in range(200):
        kept.add(1, b"error " * 10000)
    assert sum(len(data) for _, data in kept.passages()) < 4 * capture.TAIL_BYTES


def test_one_stream_does_not_split_a_line_of_the_other():
    kept = capture.Capture()
    for channel, data in ((2, b"CUDA out "), (1, b"step 1\n"), (2, b"of memory\n")):
        kept.add(channel, data)
    assert kept.passages() == [(1, b"step 1\nCUDA out of memory\n")]


@pytest.mark.parametrize(
    ("shape", "rises"),
    [
        (lambda t: 2 + t / 5, True),
        (lambda t: 2 + t // 15 * 3, True),
        (lambda t: 2 if t < 95 else 22, False),
        (lambda t: min(20, 1 + 4 * t) + (t == 99), False),
        (lambda t: 5 if t < 30 else 10 if t < 70 else 22 + t / 1000, False),
    ],
    ids=["every-step", "every-epoch", "one-jump", "plateau", "phases"],
)
def test_only_a_rise_that_goes_on_is_steady(shape, rises):
    assert (steady_rise([(t, shape(t) * GIB) for t in range(100)]) is not None) == rises


@pytest.mark.parametrize(
    ("processes", "exact"),
    [
        ([Process(os.getpid(), 3 * GIB, False), Process(4000001, 5 * GIB, False)], True),
        ([Process(4000002, 3 * GIB, False), Process(4000001, 5 * GIB, False)], False),
        ([Process(os.getpid(), None, False), Process(4000001, None, False)], False),
        ([], False),
    ],
    ids=["own-ids", "hosts-ids-in-a-container", "windows", "no-list"],
)
def test_the_jobs_share_is_right_whatever_nvml_says_of_processes(monkeypatch, processes, exact):
    monkeypatch.setattr(gpuwatch, "_in_host_namespace", lambda: False)
    used = iter([5 * GIB, 8 * GIB])
    readings = "name capability slowdown_temperature temperature uuid"
    unknown = dict.fromkeys(readings.split(), lambda: None)
    device = SimpleNamespace(index=0, processes=lambda: processes, ecc_errors=lambda uncorrected: None, **unknown)
    device.busy_percent = lambda: None
    device.memory = lambda: Memory(24 * GIB, next(used), 16 * GIB)
    card = gpuwatch.Card(device, SimpleNamespace(includes=lambda pid: pid == os.getpid()))

    card.sample(1.0)

    assert (card.summary().fullest.job_bytes, card.summary().fullest.exact) == (3 * GIB, exact)


def test_a_clean_library_path_keeps_the_driver_and_everything_unrelated(tmp_path):
    contents = {"old": "libcudnn.so.9", "driver": "libcuda.so.1", "stubs": "libcuda.so", "other": "libcurl.so.4"}
    for folder, name in contents.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).touch()
    searched = {libraries.SEARCH_VARIABLE: os.pathsep.join(str(tmp_path / folder) for folder in [*contents, "absent"])}
    assert libraries.removable_folders(searched) == [str(tmp_path / "old"), str(tmp_path / "stubs")]
