# `mkdocs serve` shows the manual. Paths are from the repository's root, as docs/hooks.py explains.
site_name: nca-gym
site_dir: build/site
strict: true
use_directory_urls: false  # so that the built site also opens from a folder
hooks: [docs/hooks.py]
watch: [README.md, CHANGELOG.md]

nav:
  - Start:
      - README.md
      - docs/ideas.md
      - docs/tutorial.md
      - docs/play.md
  - Train agents:
      - docs/environments.md
      - docs/agents.md
      - docs/scoreboard.md
      - docs/libraries.md
      - Each environment:
          - docs/squeeze.md
          - docs/divide.md
          - docs/merge.md
          - docs/sculpt.md
          - docs/course.md
          - docs/fragile.md
          - docs/chimera.md
          - docs/locomotion.md
          - docs/reach.md
          - docs/morph.md
          - docs/scene-env.md
  - Experiment on automata:
      - docs/models.md
      - docs/creature.md
      - docs/worlds.md
      - docs/scene-files.md
      - docs/gradients.md
  - Train automata:
      - docs/training.md
      - docs/runs.md
  - Check the claims:
      - docs/goalnca.md
      - docs/identity.md
      - docs/speed.md
  - Look up:
      - docs/reference/commands.md
      - docs/reference/recipes.md
      - Python:
          - docs/reference/nca_gym.md
          - docs/reference/envs.md
          - docs/reference/policies.md
          - docs/reference/scenes.md
          - docs/reference/train.md
      - docs/formats.md
      - docs/code.md
      - CHANGELOG.md

not_in_nav: |
  /benchmarks/
  /training/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme: { name: readthedocs, highlightjs: false, navigation_depth: 3 }
extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warn_missing_types: false }
            filters: public
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
