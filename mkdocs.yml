# `mkdocs build` writes the manual to site/. A broken link or docstring fails it, and so does a
# page of docs/ that `nav` lacks.
site_name: petvol
strict: true
use_directory_urls: false
exclude_docs: "*.py\n__pycache__"
hooks: [docs/root_pages.py]

nav:
  - Start:
      - Overview: README.md
      - tutorial.md
      - limits.md
      - CHANGELOG.md
  - Readers:
      - viewer.md
      - clicks.md
      - tmtv.md
      - find.md
      - anatomy.md
  - Core labs:
      - intake.md
      - cohorts.md
      - trials.md
      - response.md
      - archives.md
      - reading.md
      - dicom.md
  - Physicists:
      - scanners.md
      - phantoms.md
      - radiotherapy.md
      - suv.md
  - Researchers:
      - notebooks.md
      - methods.md
      - The fraction model: fraction.md
      - The organ model: organ-model.md
      - accuracy.md
      - validation.md
      - training.md
      - simulator.md
      - studies.md
  - Reference:
      - commands.md
      - outputs.md
      - figures.md
      - coordinates.md
      - Python:
          - Overview: api.md
          - reference/petvol.md
          - reference/io.md
          - reference/measurement.md
          - reference/anatomy.md
          - reference/phantom.md
          - reference/studies.md
          - reference/pipeline.md
  - Developers:
      - CONTRIBUTING.md
      - benchmarks.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the pages fetch nothing from elsewhere
  features: [navigation.tabs, navigation.sections, navigation.footer]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
