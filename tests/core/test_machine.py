import pytest

import opdis_gpu as og
from opdis_gpu._core import machine


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/", {"memory.max": 10**9}),
        ("0::/slurm/job/step", {"slurm/job/memory.max": 10**9, "slurm/job/step/memory.max": "max"}),
        # Inside a container, the folders that the line names are not there.
        ("5:cpu,cpuacct:/\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 10**9}),
    ],
)
def test_a_job_over_a_containers_memory_is_refused(group, files, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (files | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    with pytest.raises(MemoryError, match=r"about 1\.0 GB of memory, and [01]\.\d GB are free"):
        og.draw_masks(10**6, 10, n_trials=1000)


def test_without_control_groups_the_machine_is_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "ROOT", tmp_path)
    assert machine.free_bytes() > 0


def test_the_cores_are_those_that_loky_allows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert machine.cpu_count() == 1
