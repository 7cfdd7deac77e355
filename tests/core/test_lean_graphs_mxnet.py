"""Each graph matches MXNet, with exactly the nodes that one would write by hand."""

import pytest

from tests.table import N, floats, graph, mx, weight

sym = mx.sym


def no_ops(x):
    same = sym.BlockGrad(sym.Dropout(sym.identity(x))).astype("float32").reshape((0, -1))
    return sym.relu(same.transpose((0, 1)) * 1)


def dead_branch(x):
    return sym.Group([sym.relu(x), sym.tanh(x)])[0]


def repeated(x):
    return sym.relu(x) + sym.relu(x)


def chained_views(x):
    return x.reshape((-1,)).expand_dims(0).expand_dims(2)


def shape_arithmetic(x):
    rows, columns = sym.split(sym.shape_array(x).astype("float32"), 2, axis=0)
    return sym.broadcast_div(x, rows * columns)


def masked(x, mask):
    return sym.where(mask > 0, x, sym.ones_like(x) * -1e9)


def stretched(x, y):
    return x + sym.broadcast_like(y, x)


def both_stretched(x, y):
    return y.broadcast_to((3, 4)) + x.broadcast_to((3, 4))


@pytest.mark.parametrize(
    ("example", "operators"),
    [
        (graph(no_ops, x=floats(N, 3)), "Relu"),
        (graph(dead_branch, x=floats(N, 3)), "Relu"),
        (graph(repeated, x=floats(N, 3)), "Relu Add"),
        (graph(chained_views, x=floats(2, 3)), "Reshape"),
        (graph(shape_arithmetic, x=floats(2, 3)), "Div"),
        (graph(masked, x=floats(N, 5000), mask=floats(N, 5000)), "Greater Where"),
        (graph(stretched, x=floats(N, 3), y=floats(1, 3)), "Add"),
        (graph(both_stretched, x=floats(1, 4), y=floats(1, 1)), "Expand Add"),
    ],
    ids=repr,
)
def test_nodes(example, operators):
    model = example.check([18])
    assert [node.op_type for node in model.graph.node] == operators.split()


def test_tied_weights_are_stored_once():
    def tied(x, table):
        embedded = sym.Embedding(x, table, input_dim=5, output_dim=3)
        return sym.FullyConnected(embedded, table, num_hidden=5, no_bias=True, flatten=False)

    model = graph(tied, x=floats(N, 4, low=0, high=4), table=weight(5, 3)).check([18])
    assert [t.name for t in model.graph.initializer if len(t.dims) == 2] == ["table"]
