import torch.nn.functional as F


def pairwise_distances(z):
    return (z[:, None] - z[None]).pow(2).sum(-1).sqrt()


def contrastive_loss(z, labels, margin=1.0):
    d = pairwise_distances(z)
    same = (labels[:, None] == labels[None]).float()
    return (same * d.pow(2) + (1 - same) * F.relu(margin - d).pow(2)).mean()
