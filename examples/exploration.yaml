# Does a bonus for rarely visited states beat epsilon-greedy alone? 220 runs.
#   bowstring compare examples/exploration.yaml
seeds: 10
preset: false

variants:
  epsilon-greedy: {bonus: none}
  counts: {bonus: count}

envs:
  Taxi-v4:
    agents: [q-learning, sarsa]
    steps: 200_000
  Acrobot-v1: &networks
    agents: [dqn, double-dqn, dueling-dqn]
    steps: 50_000
    hidden: [64, 64]
    train_every: 1
    gradient_steps: 1
  CartPole-v1: *networks
  MountainCar-v0: *networks
