from tests.project import evaluation


def test_a_tool_whose_result_is_null_is_refused_before_any_call(project, server):
    target = {"model": {"provider": "llm", "name": "m", "tools": [{"name": "ping", "result": None}]}}
    ran = project.run([server.provider(), *evaluation([{"input": "a", "expected": "a"}], target=target)])
    assert (ran.code, server.calls) == (2, [])
    assert "tools[0].result: a tool must answer something" in ran.err
