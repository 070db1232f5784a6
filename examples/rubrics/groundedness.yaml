# Reads trace.retrieved, so the target must report the documents' text, not only their ids.
apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: groundedness}
spec:
  description: Every claim in the answer is supported by a retrieved document.
  severity: high
  judge:
    provider: judge
    model: judge-model
    rubric: |
      The answer passes only if each factual claim in it is stated in these documents, or follows directly from them:
      {% for document in trace.retrieved %}
      {{ document }}
      {% else %}
      (No document was retrieved.)
      {% endfor %}
      Check names, numbers, dates and conditions one by one. A claim that is true, but not in the documents, fails.
      Greetings, questions, and saying that the documents do not tell, are not claims.
      The score is the share of claims that are supported, or 1 if there are none.
