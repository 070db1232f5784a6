from tests.scripted_server import events
from tests.targets.live import HELLO, only, run_on
from tests.targets.test_container import container, port_of


def test_a_container_takes_a_service_s_body_fields_and_stream(project, server, in_pod):
    server.reply = lambda _: events({"delta": "Hel"}, {"delta": "lo"}, "[DONE]")
    request = {"body": {"ask": "{{ input }}"}, "fields": {"output": "{{ reply.output | upper }}"}, "stream": True}
    run_on(project, server.provider(), container(port_of(server), **request))
    assert [call.body for call in server.calls] == [{"ask": HELLO[0]["input"]}]
    assert only(project)["output"] == "HELLO"
