"""Pods whose commands really run, seen through the real API server."""

import json
import re
import textwrap

import pytest

from tests.support.executing import until

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(240)]


def container(script, name="main", **fields):
    return {"name": name, "image": "ignored", "command": ["sh", "-c", textwrap.dedent(script)], **fields}


def core(kind, name, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": {"app": name}}, **fields}


def pod(name, *containers, **spec):
    return core("Pod", name, spec={"restartPolicy": "Never", "containers": containers, **spec})


def reaches(user, name, *phases):
    return until(lambda: (found := user.get("pod", name)["status"])["phase"] in phases and found, f"pod {name}")


def ending(status, kind="containerStatuses"):
    return status[kind][0]["state"]["terminated"]


def test_a_pod_gets_its_variables_volumes_and_init_containers(executing, tmp_path):
    mounts = [
        {"name": "config", "mountPath": "/etc/trainer"},
        {"name": "config", "mountPath": "/opt/trainer/one.txt", "subPath": "nested/greeting"},
        {"name": "all", "mountPath": "/var/run/all"},
        {"name": "work", "mountPath": "/scratch"},
        {"name": "host", "mountPath": "/scratch/host"},
        {"name": "claim", "mountPath": "/results"},
        {"name": "shm", "mountPath": "/dev/shm"},
    ]
    main = container(
        """\
        echo "$(GREETING) $TOKEN $POD $MILLI $CM_greeting ${KUBECONFIG-unset} $(hostname) $PWD"
        cat /etc/trainer/nested/greeting /opt/trainer/one.txt /var/run/all/token /var/run/all/labels prepared
        stat -L -c ' %a' /etc/trainer/nested/greeting
        touch /etc/trainer/new 2>/dev/null || echo read-only
        df -k --output=size /dev/shm | tail -1 | tr -d ' '
        getent hosts first.peers.$NAMESPACE.svc | cut -d' ' -f1
        echo kept > /results/file; echo out > host/file; echo done > /dev/termination-log
        """,
        workingDir="/scratch",
        volumeMounts=mounts,
        resources={"requests": {"cpu": "250m"}},
        envFrom=[{"configMapRef": {"name": "settings"}, "prefix": "CM_"}],
        env=[
            {"name": "GREETING", "value": "$(CM_greeting)!"},
            {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "token"}}},
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "MILLI", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}}},
        ],
    )
    labels = {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}}
    items = [{"key": "greeting", "path": "nested/greeting", "mode": 0o500}]
    volumes = [
        {"name": "config", "configMap": {"name": "settings", "items": items}},
        {"name": "all", "projected": {"sources": [{"secret": {"name": "token"}}, labels]}},
        {"name": "work", "emptyDir": {}},
        {"name": "host", "hostPath": {"path": str(tmp_path)}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": "results"}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}},
    ]
    work = [{"name": "work", "mountPath": "/w"}]
    sidecar = "trap 'echo stopped; exit 0' TERM; touch /w/up; sleep 600 & wait"
    init = [
        container(sidecar, "sidecar", restartPolicy="Always", volumeMounts=work),
        container("until [ -e /w/up ]; do sleep 0.1; done; printf ready > /w/prepared", "prepare", volumeMounts=work),
    ]
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    executing.create(
        core("ConfigMap", "settings", data={"greeting": "hello"}),
        core("Secret", "token", stringData={"token": "s3cret"}),
        core("PersistentVolumeClaim", "results", spec=claim),
        pod("whole", main, initContainers=init, volumes=volumes, hostname="first", subdomain="peers"),
    )

    status = reaches(executing, "whole", "Succeeded", "Failed")
    assert executing.kubectl("logs", "whole", "-c", "main").stdout.splitlines() == [
        "hello! s3cret whole 250 hello unset first /scratch",
        'hellohellos3cretapp="whole"ready 500',
        "read-only",
        "8192",
        "127.0.0.1",
    ]
    assert (status["phase"], ending(status)["message"]) == ("Succeeded", "done\n")
    assert executing.kubectl("logs", "whole", "-c", "sidecar").stdout == "stopped\n"
    assert (tmp_path / "file").read_text() == "out\n"
    assert re.fullmatch(
        r"\S+\.\d{9}Z 127.0.0.1\n", executing.kubectl("logs", "whole", "--tail=1", "--timestamps").stdout
    )


def test_pods_fail_wait_and_restart_as_under_a_kubelet(executing):
    missing = {"name": "X", "valueFrom": {"configMapKeyRef": {"name": "late", "key": "x"}}}
    mounted = container("cat /late/x", volumeMounts=[{"name": "late", "mountPath": "/late"}])
    counting = container("echo x >> /n/n; wc -l < /n/n; exit 1", volumeMounts=[{"name": "n", "mountPath": "/n"}])
    annotations = {"path": "notes", "fieldRef": {"fieldPath": "metadata.annotations"}}
    told = container(
        "until grep go /self/notes; do sleep 0.1; done", volumeMounts=[{"name": "self", "mountPath": "/self"}]
    )
    stubborn = container("trap 'echo ignored' TERM; while :; do sleep 0.1; done")
    executing.create(
        pod("fails", container("echo why; exit 7", terminationMessagePolicy="FallbackToLogsOnError")),
        pod("unknown", {"name": "main", "image": "ignored", "command": ["no-such-program"]}),
        pod("empty", {"name": "main", "image": "ignored"}),
        pod("bad-init", container("true"), initContainers=[container("exit 3", "init")]),
        pod("no-key", container("echo $X", env=[missing])),
        pod("no-volume", mounted, volumes=[{"name": "late", "configMap": {"name": "late"}}]),
        pod("told", told, volumes=[{"name": "self", "downwardAPI": {"items": [annotations]}}]),
        pod("crashes", counting, restartPolicy="OnFailure", volumes=[{"name": "n", "emptyDir": {}}]),
        pod("overdue", stubborn, activeDeadlineSeconds=4, terminationGracePeriodSeconds=1),
    )

    def waiting(name):
        return executing.get("pod", name)["status"].get("containerStatuses", [{"state": {}}])[0]["state"].get("waiting")

    until(lambda: (waiting("crashes") or {}).get("reason") == "CrashLoopBackOff")
    assert int(executing.kubectl("logs", "crashes", "--previous").stdout) >= 2
    assert ending(reaches(executing, "fails", "Failed")).items() >= {"exitCode": 7, "message": "why\n"}.items()
    unknown = ending(reaches(executing, "unknown", "Failed"))
    assert (unknown["exitCode"], unknown["reason"]) == (128, "StartError")
    assert unknown["message"] == 'exec: "no-such-program": executable file not found in $PATH'
    assert "has no command" in ending(reaches(executing, "empty", "Failed"))["message"]
    assert ending(reaches(executing, "bad-init", "Failed"), "initContainerStatuses")["exitCode"] == 3
    assert "is waiting to start: PodInitializing" in executing.kubectl("logs", "bad-init", "-c", "main").stderr

    until(
        lambda: waiting("no-key") == {"reason": "CreateContainerConfigError", "message": 'configmap "late" not found'}
    )
    event = json.dumps('MountVolume.SetUp failed for volume "late" : configmap "late" not found')
    until(lambda: event in json.dumps(executing.get("events")))
    executing.create(core("ConfigMap", "late", data={"x": "at last"}))
    for name in ("no-key", "no-volume"):
        reaches(executing, name, "Succeeded")
        assert executing.kubectl("logs", name).stdout.strip() == "at last"

    reaches(executing, "told", "Running")
    executing.admin("annotate", "pod", "told", "go=now")
    reaches(executing, "told", "Succeeded")

    overdue = reaches(executing, "overdue", "Failed")
    assert (overdue["reason"], ending(overdue)["exitCode"]) == ("DeadlineExceeded", 137)
    assert executing.kubectl("logs", "overdue").stdout == "ignored\n"
    executing.admin("delete", "pod", "crashes", "fails")
