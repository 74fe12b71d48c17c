import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    DistilBertConfig,
    DistilBertForTokenClassification,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
)

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def sentences(n):
    rows = [torch.randint(1, 4000, (int(k),)) for k in torch.randint(56, 65, (n,))]
    return [{"input_ids": r, "labels": r % 7} for r in rows]


def collate(rows):
    ids = pad_sequence([r["input_ids"] for r in rows], batch_first=True)
    labels = pad_sequence([r["labels"] for r in rows], batch_first=True, padding_value=-100)
    batch = {"input_ids": ids, "attention_mask": ids.ne(0).long(), "labels": labels}
    return {k: v.to(device) for k, v in batch.items()}


(args,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
model = DistilBertForTokenClassification(
    DistilBertConfig(vocab_size=4000, dim=256, hidden_dim=1024, n_heads=4, n_layers=4, num_labels=7)
).to(device)
out = Trainer(model=model, args=args, train_dataset=sentences(2000), data_collator=collate).train()
print(f"NER training done, loss {out.training_loss:.3f}")
