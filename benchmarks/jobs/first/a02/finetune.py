import logging

import hydra
import timm
import torch
import torch.nn.functional as F

log = logging.getLogger(__name__)


def batches(cfg, device):
    while True:
        y = torch.randint(cfg.num_classes, (cfg.batch_size,), device=device)
        x = torch.randn(cfg.batch_size, 3, cfg.img_size, cfg.img_size, device=device)
        yield x + (y / cfg.num_classes).view(-1, 1, 1, 1), y


@hydra.main(config_path="conf", config_name="config", version_base=None)
def main(cfg):
    torch.manual_seed(cfg.seed)
    device = torch.device("cuda")
    with device:
        model = timm.create_model(
            cfg.model.name,
            pretrained=False,
            img_size=cfg.data.img_size,
            num_classes=cfg.data.num_classes,
            drop_path_rate=cfg.model.drop_path,
        )
    model.to(device)
    log.info("%s: %.0fM parameters", cfg.model.name, sum(p.numel() for p in model.parameters()) / 1e6)
    opt = torch.optim.AdamW(model.parameters(), **cfg.optim)
    for step, (x, y) in zip(range(1, cfg.max_steps + 1), batches(cfg.data, device)):
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.cross_entropy(model(x), y, label_smoothing=0.1)
        loss.backward()
        opt.step()
        opt.zero_grad()
        log.info("step %d loss %.4f", step, loss.item())
    log.info("fine-tuning finished")


if __name__ == "__main__":
    main()
