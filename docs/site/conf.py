"""Sphinx's settings. scripts/site.sh builds the site."""

import tcnum

project = html_title = "tcnum"
release = tcnum.__version__
copyright = "2026 The tcnum authors"

extensions = ["myst_parser", "breathe", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
root_doc = "README"
include_patterns = ["*.md", "docs/*/*.md", "docs/api/*.rst", "data/**README.md"]
default_role = "code"
smartquotes = False  # It would turn the dashes of an option into one.
myst_heading_anchors = 3

breathe_projects = {"tcnum": "../../build-site/xml"}
breathe_default_project = "tcnum"
breathe_default_members = ("members", "undoc-members")
breathe_show_include = False
# Every header opens the same namespace.
suppress_warnings = ["duplicate_declaration.cpp"]
cpp_maximum_signature_line_length = 90

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_mock_imports = ["matplotlib", "torch", "triton"]
napoleon_use_ivar = True
python_maximum_signature_line_length = 90

html_theme = "furo"
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["site.css"]
