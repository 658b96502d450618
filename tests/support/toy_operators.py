"""Small operators written into a project folder, as a user would write theirs."""

from comm_ops.declaration import find_operator

UNARY = 'inputs=(Input("x", "N..."),), outputs=(Output("y", "N..."),), sample=(24, 256)'


def declare(project, name, declaration, parameters, result):
    """`result` is the golden's return expression."""
    folder = project / "experimental/toys" / name
    folder.mkdir(parents=True)
    (folder / "op.py").write_text(
        f"from comm_ops.declaration import *\n\nOPERATOR = Operator(name={name!r}, {declaration})\n"
    )
    (project / "golden").mkdir(exist_ok=True)
    (project / f"golden/{name}.py").write_text(
        f"import numpy as np\n\n\ndef golden({parameters}, *, rank):\n    return {result}\n"
    )
    return find_operator(name, project)
