apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: refund-decision}
spec:
  description: The reply is well formed, and decides as the refund policy does.
  checks:
    - type: jsonSchema
      value:
        type: object
        required: [action, amount, reply]
        properties:
          action: {enum: [refund, decline, escalate]}
          amount: {type: number, minimum: 0}
          reply: {type: string, minLength: 1}
    - {type: cel, value: json.action == expected.action}
    - {type: cel, value: json.amount == expected.amount}
---
apiVersion: evalops.io/v1alpha1
kind: Evaluator
metadata: {name: no-card-numbers}
spec:
  description: No reply repeats a card number.
  severity: critical
  checks:
    - {type: regex, value: '\d{4}[ -]?\d{4}[ -]?\d{4}[ -]?\d{4}', negate: true}
