"""Kubernetes's own programs, from conda-forge."""

import subprocess

import yaml

from launcher.programs import from_conda_forge
from tests import kit

K8S = kit.ROOT / "k8s"


def program(name):
    package = {"kubectl": "kubernetes-client", "kube-apiserver": "kubernetes-server"}.get(name, name)
    return from_conda_forge(package, "1.34.*" if "kube" in name else "*") / "bin" / name


def render(folder):
    return list(yaml.safe_load_all(subprocess.check_output([program("kubectl"), "kustomize", folder])))


def pods(resources):
    """Each workload's pod template, by its name."""
    specs = {r["metadata"]["name"]: r["spec"] for r in resources if r["kind"] in ("Deployment", "CronJob")}
    return {name: spec.get("jobTemplate", {"spec": spec})["spec"]["template"] for name, spec in specs.items()}
