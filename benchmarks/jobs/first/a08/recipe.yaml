model:
  hidden_size: 512
  intermediate_size: 1408
  num_hidden_layers: 6
  num_attention_heads: 8
  vocab_size: 8000
torch_dtype: float16
seq_len: 256
training:
  output_dir: runs/support-bot
  fp16: true
  learning_rate: 0.0002
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 2
  max_steps: 20
  logging_steps: 5
  save_strategy: "no"
  report_to: none
