import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

STEPS = 2000


class MLP(nn.Module):
    @nn.compact
    def __call__(self, x):
        for _ in range(2):
            x = nn.gelu(nn.Dense(512)(x))
        return nn.Dense(16)(x)


model, tx = MLP(), optax.adamw(1e-3)
key = jax.random.key(0)
params = jax.jit(model.init)(key, jnp.zeros((1, 64)))
opt_state = tx.init(params)


@jax.jit
def update(params, opt_state, key):
    key, sub = jax.random.split(key)
    x = jax.random.normal(sub, (2048, 64))
    y = x[:, :16].argmax(-1)
    loss, grads = jax.value_and_grad(
        lambda p: optax.softmax_cross_entropy_with_integer_labels(model.apply(p, x), y).mean()
    )(params)
    updates, opt_state = tx.update(grads, opt_state, params)
    return optax.apply_updates(params, updates), opt_state, key, loss


print("devices:", jax.devices())
for step in range(1, STEPS + 1):
    params, opt_state, key, loss = update(params, opt_state, key)
    if step % 400 == 0:
        print(f"step {step} loss {float(loss):.4f}")
print("training finished")
