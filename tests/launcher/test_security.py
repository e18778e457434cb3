"""TLS, SASL and passwords, on local services of their own."""

import time

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from copytaster import broker
from copytaster.settings import Settings
from launcher.services import free_port, kafka_server, redis_server, running
from producers.files import produce
from tests import kit
from trainer.night import run_night

LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
SECRET = "correct-horse-battery"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    ca, server, client, stranger = (folder / f"{name}.pem" for name in ("ca", "server", "client", "stranger"))
    authority.cert_pem.write_to_path(ca)
    trustme.CA().cert_pem.write_to_path(stranger)
    for path, name in ((server, "127.0.0.1"), (client, "desk.example")):
        issued = authority.issue_cert(name)
        key = load_pem_private_key(issued.private_key_pem.bytes(), None)
        protection = BestAvailableEncryption(SECRET.encode()) if path == client else NoEncryption()
        path.write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, protection) + issued.cert_chain_pems[0].bytes()
        )
    plain, mutual, scram, controller, redis = (free_port() for _ in range(5))
    ports = {"PLAINTEXT": plain, "SSL": mutual, "SASL_SSL": scram, "CONTROLLER": controller}
    properties = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": server,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": LOGIN,
    }
    tls = [
        "--port",
        0,
        "--tls-port",
        redis,
        "--tls-cert-file",
        server,
        "--tls-key-file",
        server,
        "--tls-auth-clients",
        "no",
    ]
    with running(
        kafka_server(folder, plain, properties), redis_server(folder, redis, [*map(str, tls), "--requirepass", SECRET])
    ):
        with broker.admin(Settings(kafka_bootstrap_servers=f"127.0.0.1:{plain}")) as admin:
            admin.alter_user_scram_credentials(
                [UserScramCredentialUpsertion("desk", ScramMechanism.SCRAM_SHA_512, SECRET)]
            )
        common = {"kafka_ssl_cafile": ca, "redis_url": f"rediss://:{SECRET}@127.0.0.1:{redis}", "redis_ssl_cafile": ca}
        common |= {"metrics_port": 0, "model": "lr-meta"}
        yield (
            stranger,
            {
                "scram": Settings(
                    **common,
                    kafka_bootstrap_servers=f"127.0.0.1:{scram}",
                    kafka_security_protocol="SASL_SSL",
                    kafka_sasl_username="desk",
                    kafka_sasl_password=SECRET,
                ),
                "mutual": Settings(
                    **common,
                    kafka_bootstrap_servers=f"127.0.0.1:{mutual}",
                    kafka_security_protocol="SSL",
                    kafka_ssl_certfile=client,
                    kafka_ssl_password=SECRET,
                ),
            },
        )


@pytest.mark.parametrize("way", ["scram", "mutual"])
def test_the_whole_loop_runs_and_shows_no_secret(secured, way, tmp_path):
    settings = secured[1][way].model_copy(update={"topic_prefix": f"{way}.", "data_dir": tmp_path})
    broker.create_topics(settings)
    produce(settings, kit.newsroom())
    run_night(settings, time.time())
    results = [kit.run(*words, settings=settings) for words in (["score", "--drain"], ["check"], ["score", "--help"])]
    assert [result.returncode for result in results] == [0, 0, 0]
    assert len(kit.scores(settings)) == 240
    assert SECRET not in repr(settings) + "".join(result.stdout + result.stderr for result in results)


def test_wrong_credentials_are_named_and_not_shown(secured):
    stranger, ways = secured
    redis = ways["scram"].redis_url.get_secret_value()
    cases = [
        ("scram", ["topics", "--kafka-sasl-password", SECRET + "!"], "password"),
        ("scram", ["topics", "--kafka-ssl-cafile", stranger], "certificate verify failed"),
        ("scram", ["topics", "--kafka-security-protocol", "PLAINTEXT"], "go with a KAFKA_SECURITY_PROTOCOL"),
        ("mutual", ["topics", "--kafka-ssl-password", SECRET + "!"], "password is wrong"),
        ("mutual", ["topics", "--kafka-ssl-certfile", "/dev/null"], "KAFKA_SSL_CERTFILE"),
        ("scram", ["models", "list", "--redis-url", redis.replace("@", "!@")], "password"),
        ("scram", ["models", "list", "--redis-url", redis.replace("@", "/!@")], "percent-encoded"),
        ("scram", ["models", "list", "--redis-ssl-cafile", stranger], "certificate verify failed"),
    ]
    for way, words, cause in cases:
        message = kit.one_line(kit.run(*words, settings=ways[way]))
        assert cause in message
        assert SECRET not in message
    anonymous = ways["mutual"].model_copy(update={"kafka_ssl_certfile": None})
    assert "cannot reach Kafka" in kit.one_line(kit.run("topics", settings=anonymous))
