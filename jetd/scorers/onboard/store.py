"""The pretrained models of one daemon, each loaded once and in the background."""

import contextlib
import json
import logging
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from jetd.errors import JetdError
from jetd.files import write_atomically
from jetd.scorers.onboard.catalog import MODELS, ModelSpec
from jetd.scorers.onboard.loader import Loader
from jetd.v1 import jetd_pb2 as pb

if TYPE_CHECKING:
    from jetd.scorers.onboard.bert import Bert

_log = logging.getLogger(__name__)


class ModelStore:
    """Thread-safe. `get`, `wait`, `load` and `get_unavailable_reason` are those of each model's Loader."""

    def __init__(self, cache_dir: Path, model_dir: Path | None = None) -> None:
        self._directory = cache_dir / "models"
        self._model_dir = model_dir
        self._loaders = {spec: Loader(name, partial(self._load, spec)) for name, spec in MODELS.items()}
        self._children: dict[ModelSpec, subprocess.Popen[bytes]] = {}

    def start(self) -> None:
        """Begin loading every model."""
        for loader in self._loaders.values():
            loader.get()

    def get(self, spec: ModelSpec) -> Bert | None:
        return self._loaders[spec].get()

    async def wait(self, spec: ModelSpec) -> Bert | None:
        return await self._loaders[spec].wait()

    def load(self, spec: ModelSpec) -> Bert:
        return self._loaders[spec].load()

    def get_unavailable_reason(self, spec: ModelSpec) -> str:
        return self._loaders[spec].get_unavailable_reason()

    def get_states(self) -> list[pb.ModelState]:
        return [loader.state for loader in self._loaders.values()]

    def close(self) -> None:
        for child in list(self._children.values()):
            child.terminate()

    def _load(self, spec: ModelSpec) -> Bert:
        # Imported here, off the event loop, so that the daemon responds while ONNX Runtime loads.
        from jetd.scorers.onboard.bert import Bert

        if spec.bundled:
            return Bert(spec.bundled, pooling=spec.pooling)
        cached = self._directory / f"{spec.key}.npz"
        # A missing or corrupt file can fail in many ways, and packing the model again fixes them all.
        with contextlib.suppress(Exception):
            return Bert(cached, pooling=spec.pooling)
        with tempfile.TemporaryDirectory(prefix="jetd-model-") as directory:
            packed = Path(directory, cached.name)
            self._run_packer(spec, packed)
            for suffix in (".onnx", ".npz"):
                _save_if_possible(cached.with_suffix(suffix), packed.with_suffix(suffix).read_bytes())
            return Bert(packed, pooling=spec.pooling)

    def _run_packer(self, spec: ModelSpec, output: Path) -> None:
        # -P keeps the working directory, which may be anyone's project, off the import path.
        command = [sys.executable, "-P", "-m", "jetd.scorers.onboard.prepare"]
        command += [spec.name, str(self._model_dir or ""), str(output)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as child:
            self._children[spec] = child
            assert child.stdout is not None
            for line in child.stdout:
                report = json.loads(line)
                if "error" in report:
                    raise JetdError(report["error"])
                self._loaders[spec].state = pb.ModelState(name=spec.name, total_mb=spec.download_mb, **report)
        if child.returncode:
            raise JetdError(f"the process preparing it ended with status {child.returncode}")


def _save_if_possible(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        _log.warning("cannot cache %s: %s", path.name, error)
