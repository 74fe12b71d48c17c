import numpy as np

rng = np.random.default_rng(4)
x = rng.normal(size=(30000, 12))
y = np.tanh(x[:, :4]).sum(1) + 0.1 * rng.normal(size=len(x))
with open("readings.csv", "w") as f:
    f.write(",".join([f"s{i}" for i in range(12)] + ["pm25"]) + "\n")
    for n, row in enumerate(np.c_[20 + 5 * x, 40 + 8 * y]):
        cells = [f"{v:.3f}" for v in row]
        if n in (17210, 17211, 22048):
            cells[7] = ""
        f.write(",".join(cells) + "\n")
