#!/usr/bin/env bash
set -e
python forecast.py \
  --rows 1500000 --sensors 64 \
  --seq_len 720 --pred_len 48 \
  --batch_size 128 --iters 100 \
  --storage cuda \
  "$@"
