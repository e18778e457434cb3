"""Finds the programs behind the local services, and fetches the missing ones once into the user's cache."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from platformdirs import user_cache_path

from copytaster.disk import locked
from copytaster.errors import CopytasterError

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.2.1"
POM = f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>copytaster</groupId><artifactId>local-kafka</artifactId><version>1</version><packaging>pom</packaging>
<dependencies>
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
</dependencies></project>"""
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def cache() -> Path:
    return user_cache_path("copytaster")


def java() -> Path:
    if found := shutil.which("java"):
        # macOS has a `java` that only says that there is none.
        version = re.search(
            r'version "(\d+)', subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        )
        if version and int(version[1]) >= 17:
            return Path(found)
    return from_conda_forge("openjdk", ">=17,<22") / "lib/jvm/bin/java"


def redis_server() -> Path:
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    return Path(found) if found else from_conda_forge("redis-server", ">=7") / "bin/redis-server"


def kafka_classpath() -> str:
    folder = cache() / f"kafka-{KAFKA_VERSION}"
    with locked(folder):
        if not (folder / "jars").exists():
            log.info("fetching Apache Kafka %s with Maven, once, into %s", KAFKA_VERSION, folder)
            (folder / "pom.xml").write_text(POM)
            maven = shutil.which("mvn") or from_conda_forge("maven", ">=3.8,<4") / "bin/mvn"
            environment = os.environ.copy()
            if (own_java := java()).is_relative_to(cache()):
                environment["JAVA_HOME"] = str(own_java.parent.parent)
            command = [maven, "-B", "-q", COPY_JARS, "-DincludeScope=runtime", "-DoutputDirectory=draft"]
            result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            if result.returncode:
                cause = (result.stdout + result.stderr).strip().partition("\n")[0]
                raise CopytasterError(f"Maven could not fetch Kafka: {cause}")
            (folder / "draft").rename(folder / "jars")
    return str(folder / "jars" / "*")


def from_conda_forge(package: str, versions: str) -> Path:
    """Returns the folder that the package is installed in."""
    prefix = cache() / package
    with locked(cache()):
        if not (prefix / ".complete").exists():
            log.info("fetching %s from conda-forge, once, into %s", package, prefix)
            asyncio.run(_install(f"{package} {versions}", prefix))
            (prefix / ".complete").touch()
    return prefix


async def _install(specification: str, prefix: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"], [specification], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)
    except Exception as error:  # rattler's errors share no other base
        cause = str(error).strip().partition("\n")[0]
        raise CopytasterError(f"cannot fetch {specification} from conda-forge: {cause}") from None
