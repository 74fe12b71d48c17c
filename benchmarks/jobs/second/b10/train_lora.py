import sys
from dataclasses import dataclass

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM, HfArgumentParser, Trainer, TrainingArguments


@dataclass
class ScriptArguments:
    base_model: str = "base"
    max_seq_length: int = 2048
    lora_r: int = 8


script, training = HfArgumentParser((ScriptArguments, TrainingArguments)).parse_json_file(sys.argv[1])
config = AutoConfig.from_pretrained(script.base_model)
with torch.device("cuda"):
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
model.enable_input_require_grads()
model = get_peft_model(model, LoraConfig(r=script.lora_r, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM"))
model.print_trainable_parameters()

contracts = [{"input_ids": ids, "labels": ids} for ids in torch.randint(config.vocab_size, (64, script.max_seq_length))]
trainer = Trainer(model=model, args=training, train_dataset=contracts)
trainer.train()
trainer.save_model()
print("adapter saved")
