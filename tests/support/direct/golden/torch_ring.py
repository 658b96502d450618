def golden(total, parts, *, rank):
    ranks = len(total)
    sums = [
        mine + theirs for mine, theirs in zip(parts[rank], parts[(rank + 1) % ranks], strict=True)
    ]
    return total[rank] * ranks, sums
