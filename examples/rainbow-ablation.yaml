# What does each part of Rainbow add? Every variant but the first takes one away.
#   bowstring compare examples/rainbow-ablation.yaml
agents: [rainbow]
envs: [Acrobot-v1]
seeds: 5
steps: 15_000
preset: false

variants:
  full: {}
  no-double: {double: false}
  no-dueling: {dueling: false}
  no-noise: {noisy: false}
  no-priorities: {prioritized: false}
  no-n-step: {n_step: 1}
  no-distribution: {distribution: scalar}
