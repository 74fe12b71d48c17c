import numpy as np
import torch

RATE = 48000


def reverb(wave, rng):
    n = 2 * len(wave)
    room = rng.normal(size=RATE) * np.exp(-np.arange(RATE) / rng.uniform(500, 4000))
    return np.fft.irfft(np.fft.rfft(wave, n) * np.fft.rfft(room, n))[: len(wave)]


def log_spectrogram(wave):
    frames = np.lib.stride_tricks.sliding_window_view(wave, 2048)[::375][:512]
    power = np.abs(np.fft.rfft(frames * np.hanning(2048))[:, :1024]) ** 2
    spec = np.log(power.reshape(128, 4, 128, 8).mean((1, 3)) + 1e-6)
    return ((spec - spec.mean()) / spec.std()).astype(np.float32)


class Keywords(torch.utils.data.Dataset):
    def __init__(self, n):
        self.n = n

    def __len__(self):
        return self.n

    def __getitem__(self, i):
        rng, label = np.random.default_rng(i), i % 8
        t = np.arange(200_000) / RATE
        wave = np.sin(2 * np.pi * 700 * (label + 1) * t) + 0.3 * rng.normal(size=len(t))
        return {"input_values": torch.from_numpy(log_spectrogram(reverb(wave, rng))), "labels": label}
