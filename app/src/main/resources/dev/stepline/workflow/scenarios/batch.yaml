description: Offline work on short prompts, at four concurrencies.
prompt_set: short
max_tokens: 128
requests: 200
sla:
  throughput: 1000
  failures: 1%
phases:
  - {name: c1, concurrency: 1}
  - {name: c8, concurrency: 8}
  - {name: c32, concurrency: 32}
  - {name: c64, concurrency: 64}
