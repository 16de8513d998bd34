"""The manual as a site: `sphinx-build -W docs build/site`, with the `docs` extra."""

import opdis_gpu

project = "opdis_gpu"
release = opdis_gpu.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_click",
    "sphinx_copybutton",
]

myst_heading_anchors = 3
smartquotes = False  # which would turn a flag's two hyphens into a dash
default_role = "literal"
highlight_language = "none"

autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
copybutton_exclude = ".linenos, .gp, .go"
