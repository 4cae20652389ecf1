description: Users who each hold a conversation of five turns.
prompt_set: conversation
turns: 5
max_tokens: 256
sla:
  ttft_p95: 1500ms
  failures: 1%
phases:
  - {name: light, requests: 50, concurrency: 10}
  - {name: medium, requests: 125, concurrency: 25}
  - {name: peak, requests: 250, concurrency: 50}
