# Do next-state prediction and surprisal help Double DQN when samples are few?
#   bowstring compare examples/prediction-ablation.yaml
agents: [double-dqn]
seeds: 5
score_episodes: 30

envs:
  CartPole-v1: {steps: 5000}
  LunarLander-v3: {steps: 30_000}

variants:
  neither: {}
  prediction: {predict_next: true}
  surprisal: {bonus: surprisal}
  both: {predict_next: true, bonus: surprisal}
