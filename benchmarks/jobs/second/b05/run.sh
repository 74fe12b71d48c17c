#!/usr/bin/env bash
set -eu
BLOCK_SIZE=${BLOCK_SIZE:-1024}
BATCH=${BATCH:-8}
LR=${LR:-3e-4}

python clm.py --config_name model --block_size "$BLOCK_SIZE" --per_device_train_batch_size "$BATCH" \
  --learning_rate "$LR" --max_train_steps 40 --output_dir lyrics-gpt
