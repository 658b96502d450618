def golden(parts, total, *, rank, length):
    assert [len(part) for part in parts[rank]] == list(range(2, 2 + length))
    return [-part for part in parts[rank]], total[rank] + sum(part[0] for part in parts[rank])
