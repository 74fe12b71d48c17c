import torch
from cartpole import VecCartPole
from torch import nn
from torch.distributions import Categorical

N_ENVS, HORIZON, UPDATES, GAMMA = 32, 20, 200, 0.98
device = "cuda"
torch.manual_seed(0)
actor = nn.Sequential(nn.Linear(4, 128), nn.Tanh(), nn.Linear(128, 2)).to(device)
critic = nn.Sequential(nn.Linear(4, 128), nn.Tanh(), nn.Linear(128, 1), nn.Flatten(-2)).to(device)
opt = torch.optim.Adam([*actor.parameters(), *critic.parameters()], 3e-3)
env = VecCartPole(N_ENVS)
obs = torch.from_numpy(env.observe()).to(device)

for update in range(1, UPDATES + 1):
    states, actions, alive = [], [], []
    with torch.no_grad():
        for _ in range(HORIZON):
            a = Categorical(logits=actor(obs), validate_args=False).sample()
            nxt, done = env.step(a.cpu().numpy())
            states.append(obs)
            actions.append(a)
            alive.append(torch.from_numpy(~done).float().to(device))
            obs = torch.from_numpy(nxt).to(device)
        ret, returns = critic(obs), []
        for m in reversed(alive):
            ret = 0.1 + GAMMA * ret * m
            returns.insert(0, ret)
    s = torch.stack(states)
    adv = torch.stack(returns) - critic(s)
    pi = Categorical(logits=actor(s))
    loss = (
        -(pi.log_prob(torch.stack(actions)) * adv.detach()).mean()
        + 0.5 * adv.square().mean()
        - 0.002 * pi.entropy().mean()
    )
    opt.zero_grad()
    loss.backward()
    opt.step()
    if update % 20 == 0:
        print(f"update {update} loss {loss.item():.3f} falls {int((1 - torch.stack(alive)).sum())}")
print("finished", UPDATES * HORIZON * N_ENVS, "env steps")
