"""The scorer that needs no key: keywords and small models on ONNX Runtime."""

import os

# ONNX Runtime reports to Microsoft unless told otherwise, and the hub's client names the agent that it runs under.
# Each reads its variable once, on import.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
