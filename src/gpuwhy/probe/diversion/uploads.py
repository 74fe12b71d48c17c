"""Adapters for the libraries that upload a job's results."""

import functools
import re
from typing import Any, Callable, Dict

from .overlay import Overlay

_CHANGES_THE_HUB = re.compile(r"(create|delete|move|update)_(repo|branch|commit|tag)\w*|(pre)?upload_\w+")


class _Uploaded(str):
    """Stands for the address of a repository or of a commit on the Hugging Face Hub."""

    @property
    def repo_id(self) -> str:
        return str(self)


def upload_adapters(overlay: Overlay) -> Dict[str, Callable[[Any], None]]:
    """For a script that asks for a server whatever the variables say: it goes on, and the server hears nothing."""

    def upload(self: Any, *given: Any, **named: Any) -> Any:
        from concurrent.futures import Future

        overlay.note("host", _host_of(self.endpoint))
        address = _Uploaded(named.get("repo_id") or (given[0] if given else ""))
        done: Any = Future()
        done.set_result(address)
        return done if named.get("run_as_future") else address

    def hub(module: Any) -> None:
        for key in filter(_CHANGES_THE_HUB.fullmatch, dir(module.HfApi)):
            setattr(module.HfApi, key, upload)
            setattr(module, key, getattr(module.api, key))

    def wandb(module: Any) -> None:
        start = module.init
        module.init = functools.wraps(start)(lambda *given, **named: start(*given, **{**named, "mode": "disabled"}))
        module.login = lambda *_, **__: True

    def mlflow(module: Any) -> None:
        """MLflow has no offline mode, so a folder stands in for its server."""
        from pathlib import Path

        choose, folder = module._resolve_tracking_uri, Path(overlay.scratch, "mlflow").as_uri()

        def choose_local(*given: Any, **named: Any) -> str:
            address = str(choose(*given, **named))
            if not re.match(r"(?!file:|sqlite:)[\w+]+://|databricks", address):
                return address
            overlay.note("host", _host_of(address))
            return folder

        module._resolve_tracking_uri = choose_local

    return {
        "huggingface_hub.hf_api": hub,
        "wandb": wandb,
        "mlflow.tracking._tracking_service.utils": mlflow,
    }


def _host_of(address: str) -> str:
    return re.split(r"[/?#]", address.split("://")[-1])[0].rpartition("@")[2]
