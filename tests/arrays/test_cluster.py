"""Arrays and pipelines from the command line and the SDK, as a user with the shipped role in one namespace."""

import json
from collections import Counter
from pathlib import Path

import pytest

from pykueue.api import keys
from pykueue.client import Client, KubeError, batch_job, job_array, with_dependencies
from tests.support.executing import until

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(240)]

EXAMPLE = Path(__file__).parents[2] / "examples/pipeline.yaml"


def test_a_sweep_from_its_folder_to_its_failed_points(executing, tmp_path):
    user = executing.tenant()
    (tmp_path / "train.sh").write_text('echo "point $PYKUEUE_INDEX"; [ "$PYKUEUE_INDEX" != 2 ] || [ -n "$MENDED" ]')
    flags = "--image", "busybox", "--code", tmp_path, "--array", "0-4:2%2", "--name", "sweep"
    name = user.pykueue("submit", *flags, "--", "sh", "train.sh").stdout.split()[0]
    with Client(kubeconfig=user.kubeconfig) as kueue:
        kueue.submit(image="busybox", command=["true"], name="never", after=[name])
        kueue.submit(image="busybox", command=["true"], name="alarm", after_failure=["sweep"])

        waited = user.pykueue("wait", name)
        assert (waited.returncode, f"{name} failed: 2 succeeded, 1 failed (2)" in waited.stderr) == (1, True)
        assert sorted(line.text for line in kueue.logs(name)) == ["point 0", "point 2", "point 4"]
        assert "--failed" in kueue.explain("sweep").remedies[0].text
        again = kueue.resubmit(name, failed=True, env={"MENDED": "1"})

        assert kueue.wait("never").reason == "DependencyNeverSatisfied"
        assert f"it needs {name} to succeed, and that failed" in kueue.explain("never").summary
        assert kueue.wait("alarm").succeeded
        assert kueue.wait(again).succeeded
        assert [line.text for line in kueue.logs(again)] == ["point 2"]
        rows = {row.job: (row.state, row.user) for row in kueue.jobs()}
        assert (len(rows), rows[name], rows[again]) == (4, ("Failed", user.name), ("Succeeded", user.name))
        assert {each.user for each in kueue.workloads(name)} == {user.name}

        code = kueue.get(f"configmap/{kueue.get(name)['metadata']['annotations'][keys.CODE]}")
        assert [(each["kind"], each["name"]) for each in code["metadata"]["ownerReferences"]] == [("JobArray", "sweep")]

        for each in (name, again, "never", "alarm"):
            kueue.cancel(each)
        until(lambda: not kueue.list("job"))


def test_a_killed_controller_runs_each_point_once_and_forgets_no_predecessor(executing, tmp_path):
    user, controller, runs = executing.tenant(), executing.cluster.controller, tmp_path / "runs"
    script = f'echo "$PYKUEUE_INDEX" >> {runs}; until [ -e {tmp_path}/go ]; do sleep 0.1; done'
    job = batch_job("busybox", ["sh", "-c", script])
    job["spec"]["ttlSecondsAfterFinished"] = 0
    with Client(kubeconfig=user.kubeconfig) as kueue:
        sweep, awaited = kueue.submit(job, array="0-3%2"), kueue.submit(job, env={"PYKUEUE_INDEX": "awaited"})
        unseen = kueue.submit(job, env={"PYKUEUE_INDEX": "unseen"})
        successor = kueue.submit(image="busybox", command=["true"], after=[awaited])
        until(
            lambda: (
                runs.exists()
                and len(runs.read_text().split()) == 4
                and kueue.get(awaited)["metadata"].get("finalizers")
            )
        )
        controller.kill()
        try:
            (tmp_path / "go").touch()
            until(lambda: sum("deletionTimestamp" not in each["metadata"] for each in kueue.list("job")) == 1)
        finally:
            controller.start()
            controller.wait_until_ready()
        late = kueue.submit(image="busybox", command=["true"], after=[unseen])
        assert all(kueue.wait(each).succeeded for each in (sweep, successor, late))
    assert Counter(runs.read_text().split()) == dict.fromkeys(["0", "1", "2", "3", "awaited", "unseen"], 1)


def test_what_is_refused_and_a_large_array_that_waits(executing):
    user, job = executing.tenant(cpu=0), batch_job("busybox", ["true"], requests={"cpu": 1})
    applied = user.kubectl("apply", "-f", EXAMPLE)
    assert applied.returncode == 0, applied.stderr

    with Client(kubeconfig=user.kubeconfig) as kueue:
        kueue.submit(job, name="a")
        kueue.submit(job, name="b", after=["a"])
        assert "that would be a cycle" in user.kubectl("annotate", "job", "a", f"{keys.AFTER}=job/b").stderr
        misspelt = job | {"spec": job["spec"] | {"backoffLimt": 1}}
        for manifest, problem in (
            (with_dependencies(job, after=["job/nope"]), "there is no job.batch/nope"),
            (job_array(misspelt, "0-1"), "unknown field .*backoffLimt"),
            (job_array(job | {"metadata": {"name": "x" * 60}}, "0-100"), "no more than 63"),
            (job_array(batch_job("busybox", labels={keys.PRIORITY_CLASS: "system-x"}), "0"), "would be refused"),
        ):
            with pytest.raises(KubeError, match=problem):
                kueue.submit(manifest)

        assert kueue.explain(with_dependencies(job, after=["a"])).reason == "Dependency"
        unknown_class = kueue.submit(job, array="0", priority_class="nope")
        until(lambda: kueue.explain(unknown_class).reason == "WorkloadPriorityClassNotFound")
        large = kueue.submit(job, array="1-10000")
        until(lambda: len(kueue.workloads(large)) == 20)
        until(lambda: kueue.explain(large).reason == "ExceedsMaxQuota")
        kueue.stop(large)
        until(lambda: not any(each.active for each in kueue.workloads(large)))
        assert not kueue.wait(large).active
        for each in (large, unknown_class, "a", "b"):
            kueue.cancel(each)
        user.kubectl("delete", "-f", EXAMPLE)
        until(lambda: not kueue.list("job"))

    user.admin("create", "role", "arrays", "--verb=create", "--resource=jobarrays")
    user.admin("create", "rolebinding", "eve", "--role=arrays", "--user=eve")
    create = "--kubeconfig", user.cluster.kubeconfig, "-n", user.namespace, "--as=eve", "create", "-f", "-"
    until(lambda: "eve may not create Jobs" in user.kubectl(*create, input=json.dumps(job_array(job, "0"))).stderr)
