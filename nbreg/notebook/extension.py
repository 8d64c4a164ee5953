"""What `%load_ext nbreg` sets up."""

from IPython.core.interactiveshell import InteractiveShell

from nbreg.notebook import completion
from nbreg.notebook.magics import RegressMagics, lift_magic
from nbreg.notebook.simulate import SimulateMagics


def load(shell: InteractiveShell) -> None:
    shell.register_magics(RegressMagics, SimulateMagics)
    completion.register(shell)
    transforms = shell.input_transformers_cleanup
    others = [t for t in transforms if getattr(t, "__module__", "") != lift_magic.__module__]
    transforms[:] = [lift_magic, *others]
