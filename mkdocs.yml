site_name: viashap
site_description: Models whose prediction is the sum of its Shapley values
use_directory_urls: false # so that the pages also open straight from the folder
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the theme would fetch its fonts from Google
  icon:
    logo: material/sigma
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub does, which keeps a β

watch: [src]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false # the source is read and never imported, so a build does not wait for torch
            docstring_style: google
            docstring_options:
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_", "!^(sections|worded)$"] # those two serve the report and the command line
            heading_level: 2
            inherited_members: true
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Install: install.md
  - Tutorials:
      - A first model: first-model.md
      - "Credit: a scorecard": scorecard.md
      - "Pricing: a motor tariff": pricing.md
      - "Survival: a trial": survival.md
      - "Demand: a forecast": time.md
      - A model through a year: monitoring.md
      - Images: images.md
  - How to:
      - Read the values: reading-values.md
      - Give reason codes: reasons.md
      - Use dates, text and many levels: dates-and-text.md
      - Predict intervals and quantiles: intervals.md
      - Edit a model: review.md
      - Find counterfactuals: counterfactuals.md
      - Write a report: report.md
      - Check the values: audit.md
      - Tune a model: tuning.md
      - Deploy a model: deployment.md
      - Score in SQL: sql.md
      - Use many machines or a GPU: clusters.md
      - Switch from shap: from-shap.md
  - Reference:
      - Glossary: glossary.md
      - The command line: command-line.md
      - Tables in Python: inputs.md
      - Limits: limits.md
      - Python API:
          - Overview: api.md
          - ViaShapClassifier: api/classifier.md
          - ViaShapRegressor: api/regressor.md
          - ViaShapSurvival: api/survival.md
          - Settings: api/settings.md
          - Results and plots: api/results.md
          - Monitoring: api/monitoring.md
          - Images: api/images.md
          - Functions and errors: api/functions.md
      - Privacy: privacy.md
      - The model file: model-file.md
      - How the values are computed: method.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
      - The paper's study: results.md
