"""What `%load_ext nbreg` sets up."""

from IPython.core.interactiveshell import InteractiveShell

from nbreg.notebook import completion
from nbreg.notebook.magics import RegressMagics
from nbreg.notebook.simulate import SimulateMagics


def load(shell: InteractiveShell) -> None:
    shell.register_magics(RegressMagics, SimulateMagics)
    completion.register(shell)
