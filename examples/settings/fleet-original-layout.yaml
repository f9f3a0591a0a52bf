# The benchmark fleet as it was first published: the whole fleet in, a head for each bridge, and one team reward.
#   bowstring train --config examples/settings/fleet-original-layout.yaml
agent: rainbow
env: BridgeFleet-v0
env_kwargs: {shared: false}
preset: false
hidden: [512, 256]
stream_width: 128
gamma: 0.95
train_every: 10
steps: 15_000
