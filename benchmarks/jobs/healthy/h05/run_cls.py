import sys

import torch
from transformers import (
    HfArgumentParser,
    RobertaConfig,
    RobertaForSequenceClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)


def reviews(n):
    labels = torch.randint(3, (n,))
    ids = torch.randint(10, 1000, (n, 96)) + 1000 * labels[:, None]
    return [{"input_ids": i, "attention_mask": torch.ones_like(i), "labels": int(y)} for i, y in zip(ids, labels)]


def accuracy(p):
    return {"accuracy": float((p.predictions.argmax(-1) == p.label_ids).mean())}


(args,) = HfArgumentParser(TrainingArguments).parse_yaml_file(sys.argv[1])
set_seed(args.seed)
model = RobertaForSequenceClassification(
    RobertaConfig(
        vocab_size=3000,
        hidden_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
        intermediate_size=1024,
        num_labels=3,
    )
)
trainer = Trainer(
    model=model, args=args, train_dataset=reviews(2560), eval_dataset=reviews(256), compute_metrics=accuracy
)
trainer.train()
trainer.save_model()
print("best checkpoint:", trainer.state.best_model_checkpoint)
