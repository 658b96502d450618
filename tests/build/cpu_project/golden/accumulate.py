def golden(xs, total, *, rank, weights):
    ys = [x * weights[place % len(weights)] for place, x in enumerate(xs[rank])]
    return ys, total[rank] + sum(x[0] for x in xs[rank])
