import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness import eventually

import skillhost
from skillhost import AgentNode, TaskClient
from skillhost._credential import Verifier

TASK = {"task_id": "t", "task_type": "test.work", "payload": {}, "timeout_ms": 1000}


def test_a_forgotten_node_registers_again_as_it_was(host):
    with AgentNode("test.work", lambda: 1, name="Tax desk", metadata={"zone": "a"}, ttl=3) as node:
        host.api("DELETE", f"agents/{node.node_id}")
        (again,) = eventually("it is back", host.nodes)
    assert (again["name"], again["metadata"]) == ("Tax desk", {"zone": "a"})


def test_a_node_serves_only_its_host_unless_told_otherwise(host):
    calls = []
    with AgentNode("test.work", lambda: calls.append(1)) as node:
        for authorization in ("", "Bearer a.b.c", f"Bearer {host.token}"):
            answer = host.http.post(
                node.endpoint, json=TASK, headers={"authorization": authorization}
            )
            assert (answer.status_code, answer.json()["code"]) == (401, "unauthorized")
    assert calls == []
    with AgentNode("test.work", lambda: 1, verify=False) as node:
        assert host.http.post(node.endpoint, json=TASK).json() == 1
        assert host.http.post(node.endpoint, json={}).status_code == 400


def test_a_credential_is_good_for_one_node_of_one_group(host, client, own_server):
    token = host.key("bot", group="other", may_provide=["*"])
    with (
        AgentNode("test.work", node_id="a", endpoint=own_server) as ours,
        AgentNode("test.more", node_id="b", endpoint=own_server) as neighbour,
        AgentNode("test.work", node_id="a", endpoint=own_server, token=token) as namesake,
        TaskClient(token=token) as other,
    ):
        credential = other.invoke("test.work", {})["authorization"]
        namesake.verify(credential)
        with pytest.raises(skillhost.Unauthorized, match="another group"):
            ours.verify(credential)
        with pytest.raises(skillhost.Unauthorized, match="Audience"):
            ours.verify(client.invoke("test.more", {})["authorization"])
        neighbour.verify(client.invoke("test.more", {})["authorization"])


def test_an_expired_or_wrongly_signed_credential_is_refused():
    key = Ed25519PrivateKey.generate()
    jwk = jwt.algorithms.OKPAlgorithm.to_jwk(key.public_key(), as_dict=True)
    verifier = Verifier("me")
    verifier.trust({"keys": [{**jwk, "kid": "k"}]})
    verifier.join("ours")

    def verify(signer, algorithm="EdDSA", age=0):
        claims = {"iss": "skillhost", "aud": "me", "group": "ours", "exp": time.time() + 60 - age}
        verifier.verify("Bearer " + jwt.encode(claims, signer, algorithm, {"kid": "k"}))

    verify(key)
    for wrong in [(key, "EdDSA", 600), (Ed25519PrivateKey.generate(),), (None, "none")]:
        with pytest.raises(skillhost.Unauthorized):
            verify(*wrong)


def test_a_node_that_the_host_could_not_call_is_refused_with_the_fix(host):
    with pytest.raises(TypeError, match="endpoint="):
        AgentNode("test.work")
    with pytest.raises(ValueError, match="endpoint="):
        AgentNode("test.work", lambda: 1, listen="0.0.0.0:9000")
    with pytest.raises(ValueError, match="HOST:PORT"):
        AgentNode("test.work", lambda: 1, listen="9000")
