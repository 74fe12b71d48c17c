import http.client
import json
import threading
import time

from service import Embedder, make_server

QUERIES = [
    "reset my password",
    "where is my parcel",
    "cancel the subscription",
    "invoice for march",
    "change delivery address",
    "talk to a person",
]


def client(server):
    try:
        for q in QUERIES:
            time.sleep(1.7)
            t = time.time()
            conn = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=30)
            conn.request("POST", "/embed", json.dumps({"input": [q]}))
            vec = json.load(conn.getresponse())["embeddings"][0]
            conn.close()
            print(f"{q!r}: dim {len(vec)}, {1000 * (time.time() - t):.0f} ms", flush=True)
        print(f"served {len(QUERIES)} requests")
    finally:
        server.shutdown()


server = make_server(Embedder())
print("listening on port", server.server_port, flush=True)
worker = threading.Thread(target=client, args=(server,))
worker.start()
server.serve_forever()
worker.join()
server.server_close()
