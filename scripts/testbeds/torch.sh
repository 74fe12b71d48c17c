#!/bin/sh
# PyTorch and its usual libraries on the CPU, at $GPUWHY_TESTBEDS/torch/bin/python: for forecasts, and jobs over gloo.
set -eu
mkdir -p "${GPUWHY_TESTBEDS:-.testbeds}"
home="$(cd "${GPUWHY_TESTBEDS:-.testbeds}" && pwd)/torch"

if [ ! -e "$home/ready" ]; then
    rm -rf "$home"
    python3 -m venv "$home"
    "$home/bin/python" -m pip install -q --no-compile torch==2.13.0 numpy transformers==5.17.0 accelerate peft lightning \
        safetensors ipython tensorboard hydra-core
    touch "$home/ready"
fi
# This also writes the bytecode that the tests' processes would otherwise each compile.
env -u PYTHONDONTWRITEBYTECODE "$home/bin/python" -c \
    'import torch, torch.distributed.run; assert torch.distributed.is_gloo_available(); print(torch.__version__)'
env -u PYTHONDONTWRITEBYTECODE "$home/bin/python" -c \
    'import lightning, peft, torch._dynamo; from transformers import GPT2Model, LlamaModel, Trainer'
