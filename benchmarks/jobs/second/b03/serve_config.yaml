model:
  vocab_size: 32000
  hidden_size: 1024
  intermediate_size: 2816
  num_hidden_layers: 8
  num_attention_heads: 16
  num_key_value_heads: 4
load:
  dtype: bfloat16
  attn_implementation: flash_attention_2
generation:
  max_new_tokens: 32
  do_sample: false
  pad_token_id: 0
batch_size: 8
