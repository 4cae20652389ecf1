description: Questions about retrieved documents of three sizes.
prompt_set: rag
max_tokens: 512
sla:
  ttft_p95: 5000ms
  failures: 1%
phases:
  - {name: 1k, requests: 30, concurrency: 4, prompt_tokens: 1024}
  - {name: 4k, requests: 30, concurrency: 4, prompt_tokens: 4096}
  - {name: 16k, requests: 20, concurrency: 2, prompt_tokens: 16384}
