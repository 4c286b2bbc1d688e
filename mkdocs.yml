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
      - CHANGELOG.md
      - CONTRIBUTING.md
  - Guides:
      - guides/outline.md
      - guides/burden.md
      - guides/trial.md
      - guides/radiotherapy.md
      - guides/scanners.md
      - guides/test-a-method.md
  - Reference:
      - reference/commands.md
      - reference/outputs.md
      - reference/columns.md
      - reference/figures.md
      - reference/viewer.md
      - reference/tmtv.md
      - reference/find.md
      - reference/reading.md
      - reference/suv.md
      - reference/coordinates.md
      - reference/dicom.md
      - reference/intake.md
      - reference/cohorts.md
      - reference/trials.md
      - reference/archives.md
      - reference/validation.md
      - reference/training.md
      - reference/limits.md
  - Python:
      - python/overview.md
      - python/notebooks.md
      - python/petvol.md
      - python/io.md
      - python/measurement.md
      - python/anatomy.md
      - python/phantom.md
      - python/studies.md
      - python/pipeline.md
  - Explanation:
      - explanation/clicks.md
      - explanation/fraction.md
      - explanation/methods.md
      - explanation/accuracy.md
      - explanation/studies.md
      - explanation/organ-model.md
      - explanation/anatomy.md
      - explanation/response.md
      - explanation/phantoms.md
      - explanation/simulator.md
      - explanation/benchmarks.md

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
