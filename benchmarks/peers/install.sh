#!/usr/bin/env bash
# Puts each peer in its own virtual environment under $BOWSTRING_PEERS (default .venv-peers).
# They skip the same slow-importing release of ml-dtypes as Bowstring does.
set -euo pipefail
folder="${BOWSTRING_PEERS:-.venv-peers}"
python3 -m venv "$folder/sb3"
"$folder/sb3/bin/pip" install torch==2.13.0 stable-baselines3==2.9.2 sbx-rl==0.28.0 'ml-dtypes!=0.7.0'
python3 -m venv "$folder/rejax"
"$folder/rejax/bin/pip" install rejax==0.1.3 'gymnax<1' 'ml-dtypes!=0.7.0'
