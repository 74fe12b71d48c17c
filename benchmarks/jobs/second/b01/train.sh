#!/bin/bash
set -e
accelerate launch --config_file accelerate_config.yaml train_ddpm.py --resolution 32 --train_batch_size 64 "$@"
