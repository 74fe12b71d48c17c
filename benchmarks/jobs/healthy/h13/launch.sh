#!/usr/bin/env bash
set -euo pipefail
export OMP_NUM_THREADS=4
export NCCL_SOCKET_IFNAME=lo
torchrun --nnodes 1 --nproc_per_node "${NGPU:-1}" --master_addr 127.0.0.1 --master_port 29613 ddp_tagger.py "$@"
