name: vit_large_patch16_224
drop_path: 0.1
