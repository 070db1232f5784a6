prompts: ["{{input}}"]
providers:
  - id: openai:chat:small
    config: {apiBaseUrl: "http://127.0.0.1:8000/v1", apiKey: none}
defaultTest:
  assert:
    - {type: contains, value: refund}
    - {type: regex, value: '"amount": \d+'}
    - {type: is-json}
tests: file://tests.jsonl
