"""Imported by a job that real PyTorch runs on the CPU, this makes its losses seem to be on a card.

The card's stream is a clock: `keep_busy` queues work on it, and an event happens once that work is done.
"""

import contextlib
import time

import torch

_free_at = 0.0


def keep_busy(seconds):
    global _free_at
    _free_at = max(_free_at, time.perf_counter()) + seconds


def forget():
    global _free_at
    _free_at = 0.0


class Event:
    def __init__(self, enable_timing):
        self.at = None

    def record(self, stream):
        self.at = max(_free_at, time.perf_counter())

    def query(self):
        return True

    def elapsed_time(self, later):
        return 1000 * (later.at - self.at)


torch.Tensor.is_cuda = property(lambda tensor: tensor.dim() == 0 and tensor.grad_fn is not None)
torch.Tensor.pin_memory = lambda tensor: tensor
torch.cuda.Event = Event
torch.cuda.device = contextlib.nullcontext
torch.cuda.current_stream = lambda device: None
torch.cuda.is_current_stream_capturing = lambda: False
torch.cuda.memory_stats = lambda device: {}
