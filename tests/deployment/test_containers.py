"""No pod can run without a node, so each container's own command and environment run here as a process."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from datetime import datetime, timedelta
from itertools import groupby

import httpx
import pytest
import yaml

from copytaster.messages import Article
from copytaster.runtime import choose_device
from copytaster.settings import Settings
from copytaster.store import Store
from launcher.newsroom import generate
from launcher.services import Server, free_port, local_services, running, stop_process
from producers.files import produce
from tests import kit
from tests.deployment.cluster import K8S, pods, render
from tests.feeds import feed_server, rss

MONITORING = K8S / "components/monitoring"


class Container:
    """Only what the kubelet would differ in is changed: addresses, ports and the folders of the volumes."""

    def __init__(self, resources, pod, spec, image, root, secret):
        named = {(r["kind"], r["metadata"]["name"]): r.get("data") for r in resources}
        volumes, self.spec, mounts = {volume["name"]: volume for volume in pod["volumes"]}, spec, {}
        self.ports = {port["name"]: free_port() for port in spec.get("ports", [])}
        for mount in spec["volumeMounts"]:
            volume = volumes[mount["name"]]
            name = volume.get("persistentVolumeClaim", {}).get("claimName") or f"{mount['name']}-{free_port()}"
            mounts[mount["mountPath"]] = folder = root / name
            folder.mkdir(exist_ok=True)
            folder.chmod(0o777)
            for file, text in named["ConfigMap", volume["configMap"]["name"]].items() if "configMap" in volume else ():
                (folder / file).write_text(text)

        def placed(text):
            return re.sub("^" + "|^".join(mounts), lambda found: str(mounts[found[0]]), text)

        variables = named["ConfigMap", spec["envFrom"][0]["configMapRef"]["name"]] | secret
        variables |= {variable["name"]: variable["value"] for variable in spec.get("env", [])}
        variables = {name: placed(value).replace("0.0.0.0", "127.0.0.1") for name, value in variables.items()}
        for port, number in self.ports.items():
            variables[f"COPYTASTER_{spec['args'][0] if port == 'http' else port}_PORT".upper()] = str(number)
        environment = image(spec["image"].rpartition("-")[2])
        public = (environment / "bin/python").resolve().is_relative_to("/usr") and os.geteuid() == 0
        user = pod["securityContext"]["runAsUser"] if public else None
        self.log = root / f"{spec['args'][0]}-{free_port()}.log"
        with self.log.open("w") as log:
            command = [environment / "bin/copytaster", *map(placed, spec["args"])]
            variables |= {"TMPDIR": placed("/tmp"), "USER": "copytaster"}
            self.process = subprocess.Popen(command, env=variables, cwd=root, stderr=log, user=user, group=user)

    def url(self, path, port="metrics"):
        return f"http://127.0.0.1:{self.ports[port]}{path}"

    def passes(self, probe):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(self.url(**self.spec[f"{probe}Probe"]["httpGet"])).is_success
        except httpx.TransportError:
            return False


class Cluster(ExitStack):
    def __init__(self, overlay, image, root, settings, feed="http://127.0.0.1:1/"):
        super().__init__()
        folder = shutil.copytree(K8S, root / "k8s")
        (folder / "base/feeds.txt").write_text(feed)
        self.resources, self.image, self.root = render(folder / "overlays" / overlay), image, root
        own = ("KAFKA_BOOTSTRAP_SERVERS", "REDIS_URL", "TOPIC_PREFIX")
        self.secret = {name: value for name, value in settings.variables().items() if name.endswith(own)}
        self.secret |= {"COPYTASTER_DESK_PASSWORD": "sesame", "COPYTASTER_READER_PASSWORD": "sesame"}

    def start(self, name, kind="containers"):
        pod = pods(self.resources)[name]["spec"]
        container = Container(self.resources, pod, pod[kind][0], self.image, self.root, self.secret)
        self.callback(stop_process, container.process)
        return container

    def complete(self, name, kind="containers"):
        container = self.start(name, kind)
        assert container.process.wait() == 0, container.log.read_text()


def prometheus(folder, containers):
    """With the Compose file's configuration, but for its targets and its pace."""
    if not shutil.which("prometheus"):
        pytest.skip("needs Prometheus on the PATH")
    config, port = yaml.safe_load((kit.ROOT / "docker/prometheus.yml").read_text()), free_port()
    config |= {"global": {"scrape_interval": "1s"}, "rule_files": [str(MONITORING / "alerts.yaml")]}
    del config["scrape_configs"][0]["dns_sd_configs"]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [c.url("")[len("http://") :] for c in containers]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    return Server("Prometheus", ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"], folder, port, "ready")


@pytest.mark.timeout(600)
def test_the_pods_sit_out_outages_refill_redis_and_give_the_dashboard_all_its_data(image, public, tmp_path):
    today = datetime.now(kit.UTC).date()
    newsroom = list(generate(today - timedelta(days=1), kit.UTC, 5, 80, 0))
    days = {message.id: message.crawled_at.date() for message in newsroom if isinstance(message, Article)}
    newsroom = [list(own) for _, own in groupby(sorted(newsroom, key=lambda m: days[m.id]), lambda m: days[m.id])]
    (root := public / "cpu-cluster").mkdir()
    feeds = {"/feed": rss([{"title": "Council votes", "link": "https://ledger.example/1"}])}
    with ExitStack() as stack:
        services, site = stack.enter_context(local_services(tmp_path)), stack.enter_context(feed_server(feeds))
        settings = Settings(**services.settings)
        cluster = stack.enter_context(Cluster("cpu", image, root, settings, site.url("/feed")))
        # They start before their topics exist.
        running_pods = {name: cluster.start(name) for name in pods(cluster.resources) if name != "trainer"}
        scorer, desk = running_pods["scorer"], running_pods["desk"]
        kit.until(lambda: all(pod.passes("startup") for pod in running_pods.values()))
        cluster.complete("scorer", "initContainers")
        kit.until(
            lambda: all(running_pods[name].passes("readiness") for name in ("desk", "crawler", "keeper", "reader"))
        )
        assert not scorer.passes("readiness")
        assert httpx.get(desk.url("/", "http")).status_code == 401
        watcher = prometheus(tmp_path, running_pods.values())
        stack.enter_context(running(watcher))

        produce(settings, [message for day in newsroom[:3] for message in day])
        cluster.complete("trainer")
        kit.until(lambda: scorer.passes("readiness"))
        produce(settings, [message for day in newsroom[3:] for message in day])
        kit.until(lambda: len(kit.scores(settings)) >= len(days) + 1)
        cluster.complete("trainer")
        current = Store(settings).current()
        assert str(today - timedelta(days=1)) in current

        def unanswered():
            produce(settings, [Article(id=str(time.time()), title="Drought cuts reservoir")])
            httpx.post(running_pods["reader"].url("/rank", "http"), json={}, auth=("site", "sesame")).raise_for_status()
            url, missing = f"http://127.0.0.1:{watcher.port}/api/v1/query", []
            for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
                for target in panel.get("targets", []):
                    query = target["expr"].replace("$namespace", "copytaster").replace("$__rate_interval", "1m")
                    found = httpx.get(url, params={"query": query}).raise_for_status().json()["data"]["result"]
                    if not found or any(series["value"][1] == "NaN" for series in found):
                        missing.append(query)
            print(missing)
            return missing

        kit.until(lambda: not unanswered(), 30)
        exported = "".join(httpx.get(pod.url("/metrics")).text for pod in running_pods.values())
        assert all(name in exported for name in re.findall(r"copytaster_\w+", (MONITORING / "alerts.yaml").read_text()))
        for pod in running_pods.values():
            text = httpx.get(pod.url("/metrics")).content
            assert subprocess.run(["promtool", "check", "metrics"], input=text).returncode == 0

        services.redis.stop()
        services.kafka.process.kill()
        kit.until(lambda: not scorer.passes("readiness"))
        assert all(pod.passes("liveness") for pod in running_pods.values())
        assert httpx.get(desk.url("/", "http"), auth=("Editor", "sesame")).is_success
        for server in (services.redis, services.kafka):
            server.start()
            server.wait_until_ready()
        kit.until(lambda: Store(settings).current() == current and scorer.passes("readiness"))

        for pod in running_pods.values():
            pod.process.send_signal(signal.SIGTERM)
        for pod in running_pods.values():
            assert pod.process.wait(60) == 0
            assert all(json.loads(line)["message"] for line in pod.log.read_text().splitlines())


def test_the_gpu_overlays_scorer_says_which_device_it_really_uses(image, public, published):
    (root := public / "gpu-cluster").mkdir()
    with Cluster("gpu", image, root, published) as cluster:
        scorer = cluster.start("scorer")
        kit.until(lambda: scorer.passes("readiness"))
        metrics = httpx.get(scorer.url("/metrics")).text
    assert 'copytaster_gpu_expected{role="scorer"} 1.0' in metrics
    assert f'copytaster_device{{device="{choose_device("auto")}"}} 1.0' in metrics


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_a_serving_image_has_no_torch_and_one_onnx_runtime(image, target):
    installed = [path.name.partition("-")[0] for path in image(target).glob("lib/*/site-packages/*.dist-info")]
    assert "torch" not in installed
    assert [name for name in installed if "onnx" in name] == [{"cpu": "onnxruntime", "cuda": "onnxruntime_gpu"}[target]]


def test_the_cuda_image_holds_every_library_that_the_provider_links_but_the_drivers(image):
    (packages,) = image("cuda").glob("lib/*/site-packages")
    libraries = [*packages.glob("nvidia/**/*.so*"), *packages.glob("onnxruntime/capi/*providers_shared.so")]
    variables = {"LD_LIBRARY_PATH": ":".join({str(path.parent) for path in libraries})}
    provider, cudnn = (
        packages / "onnxruntime/capi/libonnxruntime_providers_cuda.so",
        packages.glob("nvidia/cudnn/lib/*.so*"),
    )
    linked = subprocess.check_output([shutil.which("ldd"), provider, *cudnn], env=variables, text=True)
    assert "libcudnn.so" in linked
    assert set(re.findall(r"(\S+) => not found", linked)) <= {"libcuda.so.1"}
    assert all(str(packages) in place for place in re.findall(r"libcu(?!da\.)\S+ => (\S+)", linked))
