# Reads each case's `expected`.
apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: correctness}
spec:
  description: The answer says what the reference says, in any words.
  judge:
    provider: judge
    model: judge-model
    rubric: |
      Take this reference as true:

      {{ expected }}

      The answer passes only if it gives every fact of the reference that the input asks for, and contradicts none.
      Wording, order, format and further correct detail do not matter. Numbers must be equal after converting units.
      An answer that offers several conflicting results, or declines to give one, fails.
