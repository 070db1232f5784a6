from tests.certificates import certificate
from tests.cluster.evaluations import COUNTING_MODEL, definitions, ended, model_run, provider, questions
from tests.cluster.kube import condition

WITH_TLS = """
import os, ssl
pem = os.memfd_create("pem")
os.write(pem, os.environ["PEM"].encode())
tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
tls.load_cert_chain(f"/proc/self/fd/{pem}")
""" + COUNTING_MODEL.replace("access_log=None", "access_log=None, ssl_context=tls")


def test_a_providers_ca_is_read_from_its_config_map(kube, serve, tmp_path):
    ca, ca_key = certificate(tmp_path, "ca", "-addext", "keyUsage=keyCertSign")
    signed = ["-CA", ca, "-CAkey", ca_key, "-addext", f"subjectAltName=DNS:server.{kube.namespace}.svc"]
    pem = "".join(file.read_text() for file in certificate(tmp_path, "server", *signed))
    url = serve(WITH_TLS, env={"PEM": pem}).url.replace("http:", "https:")
    kube.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": {"ca.crt": ca.read_text()}},
        *definitions(questions(2)),
        provider(url, tls={"ca": {"configMapKeyRef": {"name": "ca", "key": "ca.crt"}}}),
        provider(url, "untrusting"),
        model_run("trusting", "0"),
        model_run("untrusting", "0", "untrusting"),
    )
    assert ended(kube, "trusting")["status"]["summary"]["passed"] == 2
    assert condition(ended(kube, "untrusting"), "Stalled")["reason"] == "ProviderUntrusted"
