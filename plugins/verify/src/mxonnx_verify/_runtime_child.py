"""The script that runs ONNX Runtime. Requests and replies are pickles between our two processes."""

import os
import pickle
import sys
from typing import Any


def open_session(model: str | bytes, data_folder: str, optimize: bool) -> Any:
    runtime = __import__("onnxruntime")
    options = runtime.SessionOptions()
    settings = {"load_model_format": "ONNX", "intra_op.allow_spinning": "0"}
    if isinstance(model, bytes):
        settings["model_external_initializers_file_folder_path"] = data_folder
    for key, value in settings.items():
        options.add_session_config_entry(f"session.{key}", value)
    if not optimize:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def main() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # ONNX Runtime prints some errors
    sys.path[:] = sys.argv[1:]
    session = None
    while requests.peek(1):  # type: ignore[union-attr]
        request, result, failure = pickle.load(requests), None, None
        try:
            if session is None:
                session = open_session(*request)
            else:
                result = session.run(*request)
        except Exception as error:  # its errors have no common base
            failure = str(error).strip() or type(error).__name__
        pickle.dump((result, failure), replies)
        replies.flush()


if __name__ == "__main__":
    main()
