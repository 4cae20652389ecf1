description: A coding assistant's completions, and then its longer answers.
prompt_set: code
sla:
  ttft_p95: 2000ms
  failures: 1%
phases:
  - {name: autocomplete, requests: 100, concurrency: 8, max_tokens: 50, sla: {ttft_p95: 300ms}}
  - {name: generation, requests: 50, concurrency: 4, max_tokens: 512}
