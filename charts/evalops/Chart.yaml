apiVersion: v2
name: evalops
description: Evaluates LLM applications and agents, and gates their release
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
