import argparse
import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
import torch.nn.functional as F

DIM, VOCAB, LENGTH = 512, 4096, 128
ap = argparse.ArgumentParser()
ap.add_argument("--kv-fraction", type=float, required=True)
ap.add_argument("--port-file", required=True)
args = ap.parse_args()

torch.set_grad_enabled(False)
embed = torch.nn.Embedding(VOCAB, DIM).cuda()
qkv, head = torch.nn.Linear(DIM, 3 * DIM).cuda(), torch.nn.Linear(DIM, VOCAB).cuda()
budget = int(torch.cuda.get_device_properties(0).total_memory * args.kv_fraction)
cache = torch.empty(budget // (2 * LENGTH * DIM * 4), 2, LENGTH, DIM, device="cuda")
print("sequence slots:", len(cache), flush=True)


def sample(n):
    kv, tokens = cache[:n], [torch.ones(n, 1, dtype=torch.long, device="cuda")]
    for t in range(LENGTH - 1):
        h = embed(tokens[-1])
        q, k, v = qkv(h).chunk(3, -1)
        kv[:, 0, t], kv[:, 1, t] = k[:, 0], v[:, 0]
        h = h + F.softmax(q @ kv[:, 0, : t + 1].mT / DIM**0.5, -1) @ kv[:, 1, : t + 1]
        tokens.append(torch.multinomial(head(h[:, 0]).softmax(-1), 1))
    return torch.cat(tokens, 1).tolist()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(sample(int(self.path.rsplit("/", 1)[1]))).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


sample(4)
server = HTTPServer(("127.0.0.1", 0), Handler)
with open(args.port_file + ".tmp", "w") as f:
    f.write(str(server.server_port))
os.replace(args.port_file + ".tmp", args.port_file)
server.serve_forever()
