import argparse


def parse():
    p = argparse.ArgumentParser(description="LSTM language model")
    p.add_argument("--vocab", type=int, default=10000)
    p.add_argument("--nhid", type=int, default=200)
    p.add_argument("--nlayers", type=int, default=2)
    p.add_argument("--bptt", type=int, default=35)
    p.add_argument("--batch-size", type=int, default=20)
    p.add_argument("--lr", type=float, default=2e-3)
    p.add_argument("--clip", type=float, default=0.25)
    p.add_argument("--gpu", type=int, default=-1)
    p.add_argument("--max-updates", type=int, default=300)
    p.add_argument("--max-time", type=float, default=8, help="seconds")
    p.add_argument("--save", default="lm.pt")
    return p.parse_args()
