site_name: gbssl
site_dir: build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start here: index.md
  - Guides:
      - guides/spreadsheet.md
      - guides/tickets.md
      - guides/images.md
      - guides/guesses.md
      - guides/cells.md
      - guides/network.md
      - guides/scikit-learn.md
      - guides/gpu.md
      - guides/dask.md
      - guides/svd.md
  - Look-up:
      - inputs.md
      - loop.md
      - command-line.md
      - models.md
      - limits.md
      - reference.md
  - How it works:
      - default.md
      - methods.md
      - results.md
      - paper.md
  - The project:
      - changelog.md
      - development.md
      - backends.md
