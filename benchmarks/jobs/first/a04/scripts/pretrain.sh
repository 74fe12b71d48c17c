#!/bin/bash
set -e
cd "$(dirname "$0")/.."

GPUS_PER_NODE=${GPUS_PER_NODE:-2}
MASTER_PORT=${MASTER_PORT:-29704}
export OMP_NUM_THREADS=4
export NCCL_SOCKET_IFNAME=lo

torchrun --nnodes=1 --nproc_per_node=$GPUS_PER_NODE --master_addr=127.0.0.1 --master_port=$MASTER_PORT \
    main_mae.py --batch_size 64 --mask_ratio 0.6 --steps 60 "$@"
