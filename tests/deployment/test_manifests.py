import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trustme
import yaml

from copytaster.settings import Settings
from launcher.cli import grammar
from launcher.services import Server, free_port, running
from tests import kit
from tests.deployment.cluster import K8S, pods, program, render


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    folder, (client, peer, port) = tmp_path_factory.mktemp("cluster"), (free_port() for _ in range(3))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    (folder / "tokens").write_text("token,operator,1,system:masters\n")
    store, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", f"--listen-peer-urls={peers}"]
    etcd += [f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    api = [program("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}", "--bind-address=127.0.0.1"]
    api += [f"--{flag}-file={pem}" for flag in ("tls-cert", "tls-private-key", "service-account-key")]
    api += [f"--service-account-signing-key-file={pem}", "--service-account-issuer=test"]
    api += [f"--token-auth-file={folder}/tokens", "--disable-admission-plugins=ServiceAccount"]
    api += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    access = [f"--server=https://127.0.0.1:{port}", "--token=token", f"--certificate-authority={folder}/ca.pem"]
    variables = {"KUBECONFIG": os.devnull, "HOME": str(folder)}

    def run(*words, given=None):
        command = [program("kubectl"), *access, "--warnings-as-errors", *words]
        return subprocess.run(command, input=given and json.dumps(given), env=variables, capture_output=True, text=True)

    server = Server("apiserver", api, folder, port, "Serving securely")
    with running(Server("etcd", etcd, folder, client, "ready to serve")), running(server):
        kit.until(lambda: run("get", "--raw=/readyz").stdout == "ok")
        for kind in ("PodMonitor", "PrometheusRule"):
            assert run("create", "--filename=-", given=definition(kind)).returncode == 0
        run("wait", "--for=condition=Established", "crd", "--all")
        yield run
        server.process.kill()


def definition(kind):
    """Stands for the Prometheus Operator's, but checks no field."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.mark.parametrize("components", [False, True])
@pytest.mark.parametrize("overlay", sorted(path.name for path in (K8S / "overlays").iterdir()))
def test_each_overlay_applies_without_a_warning_and_its_pods_are_admitted(kubectl, tmp_path, overlay, components):
    folder = shutil.copytree(K8S, tmp_path / "k8s") / "overlays" / overlay
    if components:
        path = folder / "kustomization.yaml"
        path.write_text(path.read_text().replace("# components:", "components:"))
    applied = kubectl("apply", "-k", folder)
    assert (applied.returncode, applied.stderr) == (0, "")
    assert ("podmonitor" in applied.stdout) == components
    for name, template in pods(render(folder)).items():
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
        create = ["create", "--namespace=copytaster", "--dry-run=server", "--filename=-"]
        assert kubectl(*create, given=pod).stderr == ""
    del pod["spec"]["securityContext"]
    assert 'violates PodSecurity "restricted' in kubectl(*create, given=pod).stderr


def test_the_commands_of_the_docs_work(kubectl):
    commands = [words[1:] for words in kit.documented("production.md", "Kubernetes") if words[0] == "kubectl"]
    (by_hand,) = re.findall(r"`kubectl (.* create job .*)`", (kit.ROOT / "docs/runbook.md").read_text())
    for words in (*commands[:-1], by_hand.split()):  # the last needs a running pod
        result = kubectl(*(kit.ROOT / word if word.startswith("k8s/") else word for word in words))
        assert (result.returncode, result.stderr) == (0, "")


def test_the_trainers_schedule_follows_the_newsrooms_zone(tmp_path):
    path = shutil.copytree(K8S, tmp_path / "k8s") / "base/settings.env"
    path.write_text(path.read_text().replace("=UTC", "=Asia/Shanghai"))
    (job,) = [resource["spec"] for resource in render(tmp_path / "k8s/overlays/cpu") if resource["kind"] == "CronJob"]
    assert (job["timeZone"], job["concurrencyPolicy"]) == ("Asia/Shanghai", "Forbid")


def test_the_dockerfile_passes_hadolint():
    result = subprocess.run([Path(sys.executable).parent / "hadolint", kit.ROOT / "Dockerfile"], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"")


def test_compose_accepts_its_file_whose_commands_settings_and_mounts_exist():
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "*", "config"]
    services = yaml.safe_load(subprocess.check_output(command, cwd=kit.ROOT, env={"COPYTASTER_DESK_PASSWORD": "x"}))
    for service in services["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(Path(own["source"]).exists() for own in service.get("volumes", []) if own["type"] == "bind")
        if "build" in service:
            assert f" AS {service['build']['target']}\n" in (kit.ROOT / "Dockerfile").read_text()
            assert grammar().parse_args(service["command"]).runs
            assert {name.removeprefix("COPYTASTER_").lower() for name in service["environment"]} <= set(
                Settings.model_fields
            )
