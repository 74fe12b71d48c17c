import lightning as L
import torch
import torch.nn.functional as F
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Denoiser(L.LightningModule):
    def __init__(self, width=64, lr=1e-3):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(
            nn.Conv2d(1, width, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(width, 2 * width, 4, 2, 1),
            nn.SiLU(),
            nn.ConvTranspose2d(2 * width, width, 4, 2, 1),
            nn.SiLU(),
            nn.Conv2d(width, 1, 3, padding=1),
        )

    def _loss(self, batch):
        (x,) = batch
        return F.mse_loss(self.net(x + 0.3 * torch.randn_like(x)), x)

    def training_step(self, batch, _):
        loss = self._loss(batch)
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch, _):
        self.log("val_loss", self._loss(batch), prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.hparams.lr)


def blobs(n):
    return TensorDataset(F.interpolate(torch.rand(n, 1, 8, 8), size=64, mode="bilinear"))


if __name__ == "__main__":
    L.seed_everything(7)
    trainer = L.Trainer(
        accelerator="gpu",
        devices=1,
        max_epochs=3,
        logger=CSVLogger("logs"),
        log_every_n_steps=10,
        callbacks=[ModelCheckpoint(monitor="val_loss")],
    )
    trainer.fit(Denoiser(), DataLoader(blobs(4096), batch_size=64, shuffle=True), DataLoader(blobs(256), batch_size=64))
    print(f"best val_loss {trainer.checkpoint_callback.best_model_score:.4f}")
