"""Keyword spotting on log spectrograms."""

import time

import numpy as np
import torch
from audio import Keywords
from transformers import (
    ASTConfig,
    ASTForAudioClassification,
    HfArgumentParser,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)


class Budget(TrainerCallback):
    def __init__(self, seconds):
        self.seconds, self.stamps = seconds, []

    def on_step_end(self, args, state, control, **kwargs):
        self.stamps.append(time.time())
        if len(self.stamps) > 1 and self.stamps[-1] - self.stamps[0] > self.seconds:
            control.should_training_stop = True


def main():
    (args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
    with torch.device("cuda"):
        model = ASTForAudioClassification(
            ASTConfig(hidden_size=768, num_hidden_layers=12, num_mel_bins=128, max_length=128, num_labels=8)
        )
    budget = Budget(seconds=9)
    Trainer(model=model, args=args, train_dataset=Keywords(20000), callbacks=[budget]).train()
    print(f"average {args.train_batch_size / np.diff(budget.stamps).mean():.0f} clips/s")


if __name__ == "__main__":
    main()
