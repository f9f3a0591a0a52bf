# Five policy gradients with their default settings and the same number of steps.
#   bowstring compare examples/policy-gradients.yaml
agents: [reinforce, actor-critic, a2c, ppo, trpo]
envs: [CartPole-v1, Acrobot-v1]
seeds: 10
steps: 100_000
preset: false
