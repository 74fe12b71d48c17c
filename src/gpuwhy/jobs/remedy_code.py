"""The code that turns a remedy on, for a job that has no setting for it."""

from __future__ import annotations

_AUTOCAST = 'with torch.autocast("cuda", dtype=torch.bfloat16):'
_IN_ANY_LOOP = {
    "fused": "torch.optim.AdamW(..., fused=True)",
    "adafactor": "optimizer = torch.optim.Adafactor(model.parameters())",
    "mixed-precision": _AUTOCAST + "\n    loss = ...",
    "half-weights": "model = model.to(torch.bfloat16)  # before it goes to the GPU\n"
    f"{_AUTOCAST}  # for inputs in 32 bits\n    output = model(...)",
}
_IN_TRANSFORMERS = {
    "checkpointing": 'model.gradient_checkpointing_enable({"use_reentrant": False})',
    "lora": "from peft import LoraConfig, get_peft_model\n"
    'model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear"))',
    "half-weights": "from_pretrained(..., torch_dtype=torch.bfloat16)",
    "4-bit": "from_pretrained(..., quantization_config=BitsAndBytesConfig(load_in_4bit=True))",
}
_IN_TRAINER = {
    "checkpointing": "TrainingArguments(..., gradient_checkpointing=True)",
    "fused": 'TrainingArguments(..., optim="adamw_torch_fused")',
    "adafactor": 'TrainingArguments(..., optim="adafactor")',
    "predictions": "Trainer(..., preprocess_logits_for_metrics=lambda logits, labels:\n"
    "    (logits[0] if isinstance(logits, tuple) else logits).argmax(-1))",
}


def remedy_code(transformers: bool, trainer: bool) -> dict[str, str]:
    """By remedy, for a job that is known to use these."""
    return {**_IN_ANY_LOOP, **(_IN_TRANSFORMERS if transformers else {}), **(_IN_TRAINER if trainer else {})}
