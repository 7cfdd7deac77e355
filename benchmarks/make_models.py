"""Saves ResNet-50, BERT and VGG-11 with seeded weights: `make_models.py FOLDER`.

Each gets a folder with `model-symbol.json`, `model-0000.params` and `inputs.npz`. Run it in the
Python that has MXNet's exporter and GluonNLP.
"""

import sys
from pathlib import Path

import gluonnlp
import mxnet as mx
import numpy as np
from mxnet.gluon.model_zoo import vision

rng = np.random.default_rng(0)


def classifier(name):
    return vision.get_model(name), {"data": rng.uniform(-2, 2, (1, 3, 224, 224))}


def bert(name):
    vocabulary = gluonnlp.vocab.BERTVocab({f"word{i}": 1 for i in range(1000)})
    net, _ = gluonnlp.model.get_model(name, dataset_name=None, vocab=vocabulary, pretrained=False)
    return net, {
        "data0": rng.integers(0, 1000, (2, 32)),  # tokens
        "data1": rng.integers(0, 2, (2, 32)),  # segments
        "data2": rng.integers(8, 33, 2),  # lengths
        "data3": rng.integers(0, 8, (2, 4)),  # masked positions
    }


MODELS = {"resnet50_v1": classifier, "bert_12_768_12": bert, "vgg11_bn": classifier}

if __name__ == "__main__":
    mx.random.seed(0)
    for name, build in MODELS.items():
        folder = Path(sys.argv[1], name)
        folder.mkdir(parents=True, exist_ok=True)
        net, inputs = build(name)
        inputs = {key: array.astype("float32") for key, array in inputs.items()}
        net.initialize(mx.init.Xavier())
        net.hybridize()
        net(*map(mx.nd.array, inputs.values()))
        net.export(str(folder / "model"))
        np.savez(folder / "inputs.npz", **inputs)
