name: vit_small_patch16_224
drop_path: 0.0
