"""The MXNet side: x * sigmoid(beta * x) as a custom operator."""

from mxonnx import load_mxnet

mx = load_mxnet()  # `import mxnet`, also on NumPy 1.24 to 1.26


class Swish(mx.operator.CustomOp):
    def __init__(self, beta):
        super().__init__()
        self.beta = beta

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] * mx.nd.sigmoid(self.beta * in_data[0]))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        gate = mx.nd.sigmoid(self.beta * in_data[0])
        slope = gate + self.beta * out_data[0] * (1 - gate)
        self.assign(in_grad[0], req[0], out_grad[0] * slope)


@mx.operator.register("swish")
class SwishProp(mx.operator.CustomOpProp):
    def __init__(self, beta="1.0"):
        super().__init__()
        self.beta = float(beta)

    def create_operator(self, ctx, shapes, dtypes):
        return Swish(self.beta)
