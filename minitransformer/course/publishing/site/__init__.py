"""The web site: lessons, derivations, guides, API reference and source, built by Sphinx.

Its pages are laid out as the files are in a checkout, with the lessons at the top. It opens from
the disk, and makes no network request.
"""
