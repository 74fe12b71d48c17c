#!/usr/bin/env bash
set -eu
source ./job.env
rm -f sampler.port

python sampler.py --kv-fraction "$KV_FRACTION" --port-file sampler.port > sampler.log 2>&1 &
SAMPLER=$!
trap 'kill $SAMPLER 2>/dev/null || true; wait $SAMPLER 2>/dev/null || true' EXIT

python student.py --port-file sampler.port --rollouts "$ROLLOUTS" --steps "$STEPS"
