"""The derivatives of x1 @ x2 + bias, which every fused matmul has inside it, and of its exchanges.

x1 may have any leading axes. Rows are exchanged along axis 0, and columns along the last.
"""

from collections.abc import Callable, Collection, Sequence

from torch import Tensor

from comm_ops.declaration import Operator
from comm_ops.pytorch.collectives import Way, agreed_way, all_to_all
from comm_ops.pytorch.counterparts import counterpart
from comm_ops.pytorch.groups import member_group

Gradients = tuple[Tensor | None, ...]
Exchange = Callable[[Tensor, str], Tensor]


def linear_gradient(
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    d_product: Tensor,
    needs: Collection[str] = ("x1", "x2", "bias"),
) -> Gradients:
    d_x1 = d_product @ x2.T if "x1" in needs else None
    return d_x1, *_parameter_gradients(x1, x2, bias, d_product, needs)


def linear_tangent(
    x1: Tensor, x2: Tensor, t_x1: Tensor, t_x2: Tensor, t_bias: Tensor | None
) -> Tensor:
    product = t_x1 @ x2 + x1 @ t_x2
    return product if t_bias is None else product + t_bias.to(product.dtype)


def weight_gradient(rows: Tensor, weight: Tensor, d_rows: Tensor) -> Tensor:
    """In the weight's layout. Autograd would otherwise copy that of an nn.Linear's weight.T."""
    if weight.stride(-1) != 1 and weight.stride(-2) == 1:
        return (d_rows.T @ rows).T
    return rows.T @ d_rows


def gradient_of_exchange_then_product(
    operator: Operator,
    shape_of_x1: Sequence[int],
    exchanged: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    d_output: Tensor,
    d_exchanged: Tensor | None,
    needs: Collection[str],
    group_name: str,
    *,
    fused: str,
    plain: Exchange,
) -> Gradients:
    """`plain` is the transpose of the exchange. The operator `fused` multiplies, then does that."""
    rows, d_x1 = d_output.flatten(0, -2), None
    call = counterpart(operator, fused, rows, x2.T, group_name) if d_exchanged is None else None
    way = agreed_way(group_name, x2.device, needed="x1" in needs, fusable=call is not None)
    if call and way is Way.FUSED:
        d_x1 = call().reshape(shape_of_x1)
    elif way is not Way.SKIPPED:
        d_rows = d_output @ x2.T
        d_x1 = plain(d_rows if d_exchanged is None else d_rows + d_exchanged, group_name)
    return d_x1, *_parameter_gradients(exchanged, x2, bias, d_output, needs)


def gradient_of_product_then_exchange(
    operator: Operator,
    shape_of_x1: Sequence[int],
    x1: Tensor,
    x2: Tensor,
    bias: Tensor | None,
    d_output: Tensor,
    needs: Collection[str],
    group_name: str,
    *,
    fused: str,
    plain: Exchange,
) -> Gradients:
    """`plain` is the transpose of the exchange. The operator `fused` does that, then multiplies."""
    rows = d_output.flatten(0, -2)
    call = counterpart(operator, fused, rows, x2.T, group_name) if "x1" in needs else None
    way = agreed_way(group_name, x2.device, needed=True, fusable=call is not None)
    if call and way is Way.FUSED:
        d_x1, d_product = call()
        return d_x1.reshape(shape_of_x1), *_parameter_gradients(x1, x2, bias, d_product, needs)
    return linear_gradient(x1, x2, bias, plain(d_output, group_name), needs)


def rows_to_columns(tensor: Tensor, group_name: str) -> Tensor:
    """This rank's block of rows of every rank's tensor, joined by columns."""
    ranks = member_group(group_name).size()
    blocks = all_to_all(tensor, group_name).unflatten(0, (ranks, tensor.size(0) // ranks))
    return blocks.movedim(0, -2).flatten(-2)


def columns_to_rows(tensor: Tensor, group_name: str) -> Tensor:
    """This rank's block of columns of every rank's tensor, stacked by rows."""
    ranks = member_group(group_name).size()
    blocks = tensor.unflatten(-1, (ranks, tensor.size(-1) // ranks))
    return all_to_all(blocks.movedim(-2, 0).flatten(0, 1), group_name)


def _parameter_gradients(
    x1: Tensor, x2: Tensor, bias: Tensor | None, d_product: Tensor, needs: Collection[str]
) -> Gradients:
    d_rows = d_product.flatten(0, -2)
    d_x2 = weight_gradient(x1.flatten(0, -2), x2, d_rows) if "x2" in needs else None
    d_bias = d_rows.sum(0, dtype=bias.dtype) if bias is not None and "bias" in needs else None
    return d_x2, d_bias
