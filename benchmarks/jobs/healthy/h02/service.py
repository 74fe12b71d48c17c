import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from transformers import BertConfig, BertModel


class Embedder:
    def __init__(self, device="cuda"):
        cfg = BertConfig(
            vocab_size=256, hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
        )
        self.device = device
        self.model = BertModel(cfg, add_pooling_layer=False).to(device).eval()

    @torch.inference_mode()
    def __call__(self, texts):
        ids = torch.tensor([list(t.encode()[:64].ljust(64, b"\0")) for t in texts], device=self.device)
        mask = ids.ne(0)
        h = self.model(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        h = (h * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return torch.nn.functional.normalize(h, dim=-1).cpu().tolist()


def make_server(embedder):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            req = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps({"embeddings": embedder(req["input"])}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    return HTTPServer(("127.0.0.1", 0), Handler)
