"""The manual as a site: `sphinx-build -W docs build/site`, with the `docs` extra."""

from click.testing import CliRunner

import opdis_gpu
from opdis_gpu._cli import main

project = "opdis_gpu"
release = opdis_gpu.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]

myst_heading_anchors = 3
myst_enable_extensions = ["substitution"]
myst_substitutions = {  # for command.md
    name: f"```\n{CliRunner().invoke(main, [name, '--help'], prog_name='opdis').output}```"
    for name in main.commands
}
default_role = "literal"
highlight_language = "none"
smartquotes_action = "De"  # leave the quotes of a docstring's strings straight

autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_custom_sections = [("Attributes", "params_style")]  # an entry may name several
napoleon_use_param = False
napoleon_use_rtype = False

html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}  # fits 100 columns
html_title = f"{project} {release}"
html_show_copyright = False
